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
        "id,months,OS_event / 01,12,1 / 02,24,0",
        "id,months,Died / 01,12,TRUE / 02,24,FALSE",
        "id,months,Death (0/1) / 01,12,1 / 02,24,0",
        "id,months,censored / 01,12,0 / 02,24,1",
        "id,months,alive / 01,12,no / 02,24,yes",
        "id,months,Vital status (0=dead) / 01,12,0 / 02,24,1",
        "id,months,Status (1 = alive 2 = dead) / 01,12,2 / 02,24,1",
        "id,months,Death (0=yes 1=no) / 01,12,0 / 02,24,1",
        "record_id,redcap_event_name,os_months,dead / 01,baseline,, / 01,end,12,1 / 02,baseline,, / 02,end,24,0",
        "case,days_to_death,days_to_last_follow_up,vital_status / 01,365,,Dead / 02,,730,Alive",
        "PATIENT_ID,OS_MONTHS,OS_STATUS / 01,12,1:DECEASED / 02,24,0:LIVING",
        "id,Surgery date,Date of death,Last follow-up / 01,2019-01-01,2020-01-01, / 02,2019-01-01,,2021-01-01",
        "id,Cystectomy,Last seen,Status / 01,2019-01-01,2020-01-01,dead / 02,2019-01-01,2021-01-01,alive",
        "id,surgery,surgery_no,last_seen,dead / 01,01jan2019,S-19-1,01jan2020,1 / 02,01jan2019,S-19-2,01jan2021,0",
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
        ("id,months,censorship / a,5,1 / b,9,0", "event_values"),
        ("id,months,censor / a,5,1 / b,9,0", "event_values"),
        ("id,months,status / a,5,1 / b,9,0", "event_values"),
        ("id,months,PUF_VITAL_STATUS / a,5,1 / b,9,0", "event_values"),
        ("id,months,OS / a,5,1 / b,9,0", "event_values"),
        ("id,months,OS_status / a,5,1 / b,9,0", "event_values"),
        ("id,months,dead or alive / a,5,1 / b,9,0", "event_values"),
        ("id,months,no death / a,5,1 / b,9,0", "event_values"),
        ("id,months,Status (0 dead) / a,5,1 / b,9,0", "event_values"),
        ("id,months,death / a,5,1 / b,9,2", "event_values"),
        ("id,months,status / a,5,TRUE / b,9,FALSE", "event_values"),
        ("id,RFS months,RFS status / a,5,1 / b,9,0", "event_values"),
        ("id,Recurrence-free months,Recurrence-free status / a,5,1 / b,9,0", "event_values"),
        ("id,relapse months,relapsefree / a,5,1 / b,9,0", "event_values"),
        ("id,Response / a,1 / b,0", "event_values"),
        ("Patient ID,Sample ID,months,dead / a,1,5,1 / b,2,9,0 / ,3,9,0", "patient"),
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


def test_a_registrys_coding_is_read_as_the_user_fills_it_in(proposed, load_toml, tmp_path):
    toml = proposed("id,months,VITAL_STATUS / a,5,0 / b,9,1").toml
    toml = toml.replace("\nevent_values = []", "\nevent_values = [0]").replace("values = []", "values = [1]")
    assert load_toml(tmp_path, toml).outcomes["os"].event.tolist() == [True, False]


def test_cbioportals_display_names_give_every_endpoint(proposed, load_toml, tmp_path):
    columns = {
        "Study ID": ("blca", "blca"),
        "Patient ID": ("a", "b"),
        "Sample ID": ("a-01", "b-01"),
        "Disease Free (Months)": (1, 11),
        "Disease Free Status": ("1:Recurred/Progressed", "0:DiseaseFree"),
        "Months of disease-specific survival": (2, 12),
        "Disease-specific Survival status": ("1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
        "Overall Survival (Months)": (3, 13),
        "Overall Survival Status": ("1:DECEASED", "0:LIVING"),
        "Patient's Vital Status": ("Dead", "Alive"),
        "Progress Free Survival (Months)": (4, 14),
        "Progression Free Status": ("1:PROGRESSION", "0:CENSORED"),
    }
    table = " / ".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])
    outcomes = load_toml(tmp_path, proposed(table).toml).outcomes
    assert {name: each.time_months["a"] for name, each in outcomes.items()} == {
        "dfs": 1,
        "dss": 2,
        "os": 3,
        "progression": 4,
    }
    assert all(each.event.tolist() == [True, False] for each in outcomes.values())


def test_a_mostly_blank_column_does_not_identify_the_patients(proposed):
    proposal = proposed("Patient code,ID,months,dead / x,a,5,1 / y,b,9,0 / ,c,3,1 / ,d,4,0 / ,e,6,0")
    assert proposal.patients == tuple("abcde")
    assert 'most rows lack "Patient code"' in proposal.notes[0]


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
