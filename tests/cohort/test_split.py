import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trigone.cohort.split import Draw, extend_splits

SPLIT = 'split = 0.7\nstratify = "sex"\n[endpoints.bcg]\nlabel = "e"\n'
NOBODY = pd.DataFrame(columns=["cohort", "drawn"], dtype=object)


def table(numbers):
    return "id,e,sex,site\n" + "".join(f"p{i},{int(i % 5 == 0)},{'FM'[i % 2]},{'AB'[i >= 80]}\n" for i in numbers)


def test_the_split_is_stratified_seeded_and_blind_to_the_order_of_rows(load):
    cohort = load(table(range(100)), SPLIT)
    developed = cohort.membership == cohort.development
    assert developed.groupby([cohort.outcomes["bcg"].event, cohort.clinical["sex"].tolist()]).sum().tolist() == [
        28,
        28,
        7,
        7,
    ]
    assert load(table(reversed(range(100))), SPLIT).membership.equals(cohort.membership)
    assert not load(table(range(100)), SPLIT, seed=1).membership.equals(cohort.membership)


def test_the_file_is_written_on_request_and_then_decides(load, tmp_path):
    dry = load(table(range(50)), SPLIT)
    assert not (tmp_path / "splits.csv").exists()
    load(table(range(50)), SPLIT, write_splits=True)
    written = (tmp_path / "splits.csv").read_text()
    later = load(table(range(50)), SPLIT.replace("0.7", "0.5"), seed=9, write_splits=True)
    assert later.membership.equals(dry.membership)
    assert later.methods == dry.methods
    assert "Delete it to draw them at random, 50:50, with seed 9" in later.notes[-1]
    assert (tmp_path / "splits.csv").read_text() == written

    grown = load(table(range(10, 100)), SPLIT, write_splits=True)
    assert (tmp_path / "splits.csv").read_text().startswith(written)
    everyone = load(table(range(120)), SPLIT).membership
    assert all(everyone[each.membership.index].equals(each.membership) for each in (dry, grown))


def test_only_the_development_cohort_is_split(load):
    cohort = load(table(range(100)), 'cohort = "site"\ndevelopment = "A"\n' + SPLIT)
    assert cohort.membership.value_counts().to_dict() == {"A (development)": 56, "A (validation)": 24, "B": 20}
    assert cohort.development == "A (development)"


def test_a_split_of_ones_own(load, problems, tmp_path):
    (tmp_path / "splits.csv").write_text("Patient;Cohort\np0;Validation\np1;development\n")
    cohort = load(table(range(2)), SPLIT)
    assert cohort.membership.tolist() == ["validation", "development"]
    assert cohort.methods[-1].endswith("by the investigators.")
    (tmp_path / "splits.csv").write_text("patient,cohort\np0,test\n")
    assert problems(table(range(2)), SPLIT)[0].startswith("splits.csv, row 2")


def write(folder, cohorts, header="patient,cohort"):
    text = f"{header}\n" + "".join(f"{patient},{cohort}\n" for patient, cohort in cohorts.items())
    (folder / "splits.csv").write_text(text)
    return text


def own_split(development, validation):
    return {f"p{i}": "development" for i in development} | {f"p{i}": "validation" for i in validation}


@pytest.mark.parametrize("listed", [range(6), []])
def test_the_files_cohorts_hold_without_the_split_setting(load, tmp_path, listed):
    text = write(tmp_path, own_split(listed, range(6, 10)))
    cohort = load(table(range(10)), write_splits=True)
    assert cohort.membership.to_dict() == own_split(range(6), range(6, 10))
    assert cohort.development_patients.tolist() == [f"p{i}" for i in range(6)]
    assert (tmp_path / "splits.csv").read_text() == text


def test_a_drawn_split_outlives_its_setting(load):
    drawn = load(table(range(50)), SPLIT, write_splits=True)
    assert load(table(range(50))).membership.equals(drawn.membership)


def test_a_patient_without_a_cohort_is_not_trained_on_by_default(load, problems, tmp_path):
    write(tmp_path, own_split(range(6), range(6, 9)))
    assert 'no cohort for 1 patient ("p9")' in problems(table(range(10)))[0]
    assert len(load(table(range(10)), "split = 0.7").membership) == 10
    assert len(load(table(range(10)), fitting=False).membership) == 10


def test_the_file_and_the_cohort_column_together(load, problems, tmp_path):
    patients, by_site = table(range(76, 84)), 'cohort = "site"\ndevelopment = "A"\n'
    write(tmp_path, own_split(range(76, 79), range(80, 83)))
    assert load(patients, by_site).membership.tolist() == list("AAAABBBB")
    write(tmp_path, own_split(range(76, 79), [79]))
    assert load(patients, by_site).membership.tolist() == [*["A (development)"] * 3, "A (validation)", *"BBBB"]
    write(tmp_path, own_split(range(76, 81), [81]))
    assert 'puts 1 patient ("p80") in the development cohort' in problems(patients, by_site)[0]


def test_a_hospital_is_kept_for_validation_although_its_patients_were_once_drawn(load):
    load(table(range(100)), SPLIT, write_splits=True)
    cohort = load(table(range(100)), 'cohort = "site"\ndevelopment = "A"\n' + SPLIT)
    assert (cohort.membership == "B").sum() == 20


@pytest.mark.parametrize("settings", ["", "split = 0.7"])
@pytest.mark.parametrize(
    ("in_table", "in_file", "message"),
    [
        ("{:02}", "{}", "lost its leading zeros"),
        ("p{}", "P{}", "differ in case"),
        ("p-{}", "p_{}", "punctuation"),
        ("p{}", "slide{}", "lacks 40 of them"),
    ],
)
def test_identifiers_that_do_not_match_are_never_drawn_again(problems, tmp_path, settings, in_table, in_file, message):
    text = write(tmp_path, {in_file.format(i): "development" if i % 3 else "validation" for i in range(40)})
    patients = "id,x\n" + "".join(f"{in_table.format(i)},1\n" for i in range(40))
    (problem,) = problems(patients, settings, write_splits=True)
    assert message in problem
    assert (tmp_path / "splits.csv").read_text() == text


def test_cohorts_under_another_heading_are_not_ignored(problems, tmp_path):
    write(tmp_path, {"p0": "1,train", "p1": "2,train", "p2": "NA,test"}, "patient,fold,set")
    assert '"set" seems to give' in problems(table(range(3)))[0]


@pytest.mark.parametrize("names", [("development", "validation"), ("validation", "development"), ("all", "All2")])
@pytest.mark.parametrize("count", [80, 100])
def test_the_names_of_cohorts_change_nothing_but_the_names(load, names, count):
    def membership(first, second):
        patients = table(range(count)).replace(",A\n", f",{first}\n").replace(",B\n", f",{second}\n")
        cohort = load(patients, f'cohort = "site"\ndevelopment = "{first}"\n' + SPLIT)
        assert cohort.development == f"{first} (development)"
        return cohort.membership.map({cohort.development: 0, f"{first} (validation)": 1, second: 2}).tolist()

    assert membership(*names) == membership("A", "B")


def test_a_hospital_cannot_join_the_development_cohort_by_its_name(problems):
    patients = table(range(100)).replace(",B\n", ",A (development)\n")
    assert "Rename the cohort" in problems(patients, 'cohort = "site"\ndevelopment = "A"\n' + SPLIT)[0]


@given(st.lists(st.sampled_from("abcde"), min_size=1, max_size=60), st.integers(1, 9), st.integers(0, 60))
def test_proportions_hold_and_nobody_moves(labels, tenths, first):
    strata, draw = pd.Series(labels, [f"p{place}" for place in range(len(labels))]), Draw(tenths / 10, 0, ())
    developed = extend_splits(NOBODY, strata, draw)["cohort"] == "development"
    assert abs(developed.sum() - draw.proportion * len(labels)) <= 0.5 + 1e-9
    assert ((developed.groupby(strata).sum() - draw.proportion * strata.value_counts()).abs() < 1).all()
    early = extend_splits(NOBODY, strata.iloc[:first], draw)
    late = extend_splits(early, strata, draw)
    assert sorted(late.index) == sorted(strata.index)
    assert late["cohort"].head(len(early)).to_dict() == early["cohort"].to_dict()


@pytest.mark.parametrize("text", ["patient,fold / a,1 / b,2 / c,test", "patient,set,fold / a,train,1 / c,holdout,2"])
def test_patients_who_are_held_out_beside_folds_are_not_trained_on(problems, tmp_path, text):
    (tmp_path / "splits.csv").write_text(text.replace(" / ", "\n"))
    assert "seems to give each patient's cohort" in problems("id / a / b / c")[0]


def test_a_misspelled_patient_of_a_validation_list_is_not_trained_on(problems, tmp_path):
    (tmp_path / "splits.csv").write_text("patient,cohort\nB01,validation\nB02,validation\nBO3,validation\n")
    assert problems("id / B01 / B02 / B03 / B04")[0].startswith('splits.csv keeps "BO3" for validation')
