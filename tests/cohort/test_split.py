import pandas as pd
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
