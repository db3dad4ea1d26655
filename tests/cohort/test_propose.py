import pytest
from pydantic import ValidationError

from trigone.cohort.propose import choose_table, propose
from trigone.core.errors import InputError


@pytest.fixture
def proposed(tmp_path):
    def proposed(table):
        (tmp_path / "tables").mkdir()
        (tmp_path / "tables/a.csv").write_text(table.replace(" / ", "\n"), encoding="utf-8")
        return propose(tmp_path / "tables/a.csv", tmp_path)

    return proposed


@pytest.mark.parametrize(
    "table",
    [
        "Patient ID,OS (months),Status,5-year OS / 01,12,Dead,0 / 02,24,Alive,1",
        "id,survival_years,death / 01,1,yes / 02,2,no",
        "case,days_to_death,days_to_last_follow_up,vital_status / 01,365,,Dead / 02,,730,Alive",
        "PATIENT_ID,OS_MONTHS,OS_STATUS / 01,12,1:DECEASED / 02,24,0:LIVING",
        "id,Surgery date,Date of death,Last follow-up / 01,2019-01-01,2020-01-01, / 02,2019-01-01,,2021-01-01",
        "id,Cystectomy,Last seen,Status / 01,2019-01-01,2020-01-01,dead / 02,2019-01-01,2021-01-01,alive",
    ],
)
def test_a_plain_table_runs_unedited(proposed, load_toml, tmp_path, table):
    proposal = proposed(table)
    outcome = load_toml(tmp_path, proposal.toml).outcomes["os"]
    assert proposal.patients == ("01", "02")
    assert outcome.event.tolist() == [True, False]
    assert outcome.time_months.tolist() == pytest.approx([12, 24], abs=0.05)


@pytest.mark.parametrize(
    ("table", "setting"),
    [
        ("id,time,status / a,5,1 / b,9,0", "unit"),
        ("id,months,status / a,5,1 / b,9,2", "event_values"),
        ("id,months,censored / a,5,1 / b,9,0", "event_values"),
        ("id,months,alive / a,5,yes / b,9,no", "event_values"),
        ("id,months,dead,cohort / a,5,1,X / b,9,0,Y", "development"),
        ("id,BCG response / a,good / b,poor", "event_values"),
        ("who,months,dead / a,5,1 / b,9,0", "patient"),
        ("id,colour / a,red / b,blue", "time"),
    ],
)
def test_what_is_in_doubt_is_left_open_and_refused_by_name(proposed, load_toml, tmp_path, table, setting):
    proposal = proposed(table)
    assert proposal.notes[0].startswith(f"Fill in {setting}")
    with pytest.raises((InputError, ValidationError), match=setting):
        load_toml(tmp_path, proposal.toml)


def test_a_stage_in_numbers_is_categorical(proposed, load_toml, tmp_path):
    cohort = load_toml(tmp_path, proposed("id,Age,Stage,months,dead / a,50,1,5,1 / b,60,3,9,0").toml)
    assert cohort.clinical.dtypes.astype(str).to_dict() == {"Age": "float64", "Stage": "category"}


def test_the_table_with_outcomes_is_chosen(tmp_path):
    tables = {"a.csv": "id,cd8\na,1\nb,2", "b.csv": "id,months,dead\na,5,1\nb,9,0", "c.xlsx": "broken"}
    tables["copy.csv"] = tables["b.csv"]
    for name, text in tables.items():
        (tmp_path / name).write_text(text)
    paths = [tmp_path / name for name in tables]
    assert choose_table(paths[:3]) == tmp_path / "b.csv"
    assert choose_table(paths) is None
    assert choose_table([]) is None
