"""The ensemble within the framework, on simulated patients."""

import numpy as np
import pandas as pd
import pytest
from modelling import folds_of, label_of, out_of_fold, outcome_of, recipe

from trigone import stats
from trigone.core.errors import TooFewError
from trigone.core.outcome import Survival
from trigone.risk.feature_sets import feature_sets
from trigone.risk.kinds.ensemble.search import SEARCHED, winners
from trigone.risk.models.fitting import Fitter
from trigone.risk.models.inputs import Inputs


def mif_cohort(n, seed=0):
    """The hazard follows one image feature. A tenth of the spatial values are missing."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 12))
    outcome = outcome_of(x[:, 0], seed, 1.5)
    x[:, 6:][random.random((n, 6)) < 0.1] = np.nan
    names = [*(f"c{i}_density" for i in range(6)), *(f"a_around_b_L{radius}" for radius in range(20, 80, 10))]
    stage = pd.Categorical.from_codes(random.integers(3, size=n), ["II", "III", "IV"])
    clinical = pd.DataFrame({"age": random.normal(68, 9, n), "stage": stage}, outcome.event.index)
    return outcome, {"mif": pd.DataFrame(500 + 100 * x, outcome.event.index, names), "clinical": clinical}


def ensemble(outcome, tables, **settings):
    months = 36.0 if isinstance(outcome, Survival) else None
    model = recipe(outcome, "ensemble", months=months, inputs=list(tables), **{"draws": 3, **settings})
    return Fitter({"m": Inputs(tables)}), model


def area(outcome, risk):
    return stats.time_auc(outcome.time_months, outcome.event, risk, 36).estimate


@pytest.fixture(scope="module")
def searched():
    outcome, tables = mif_cohort(600)
    fitter, model = ensemble(outcome, tables)
    return outcome, fitter, fitter.fit(model, folds_of(outcome).iloc[:150]).fitted


def test_the_search_tries_everything_and_finds_the_planted_set(searched):
    outcome, fitter, fitted = searched
    tables = fitted.model.tables()
    assert len(tables["ensemble_search"].drop_duplicates(["sets", "learner"])) == 7 * 5
    assert all("image" in sets for sets in tables["ensemble_members"]["sets"])
    assert set(tables["ensemble_importance"].groupby("member")["feature"].first()) == {"c0_density"}
    new = outcome.event.index[150:]
    best = area(outcome, fitter.supply["m"].tables["mif"]["c0_density"].reindex(new).reindex(outcome.event.index))
    assert area(outcome, fitted.risk(fitter.supply, new.to_numpy()).reindex(outcome.event.index)) > best - 0.04


def test_members_are_calibrated_in_new_patients_and_two_votes_make_high_risk(searched):
    outcome, fitter, fitted = searched
    new, inputs = outcome.event.index[150:].to_numpy(), fitter.supply["m"]
    chances = fitted.model.explain(inputs, new).variants
    died = (outcome.event & (outcome.time_months <= 36))[new]  # nobody is lost before 60 months
    for _, chance in chances.items():
        table = stats.calibration(None, died, chance)
        assert abs(table["predicted"] - table["observed"]).max() < 0.12
    votes = (chances > (outcome.event & (outcome.time_months <= 36)).iloc[:150].mean()).sum(axis="columns")
    assert set(votes) == {0, 1, 2, 3, 4}
    assert ((fitted.predict(fitter.supply, new)["group"] == "high") == (votes >= 2)).all()
    assert fitted.model.predict(inputs, new) == pytest.approx(chances.mean(axis="columns"))


def test_the_published_members_store_no_patient_and_their_tree_is_in_the_features_units():
    outcome, tables = mif_cohort(150)
    fitter, model = ensemble(outcome, tables, members="paper")
    fitted = fitter.fit(model, folds_of(outcome)).fitted.model
    assert list(fitted.tables()["ensemble_members"]["name"]) == [
        "linear SVM on image",
        "decision tree on image + clinical",
        "logistic regression on image + spatial",
        "random forest on image + spatial + clinical",
    ]
    assert list(fitted.tables()["ensemble_members"]["features"]) == [6, 6 + 4, 12, 12 + 4]
    assert "No member stores" in fitted.methods() and not fitted.arrays["0.rows"].size
    root, left = (fitted.tables()["ensemble_tree"].iloc[place] for place in (0, 1))
    assert fitted.members[1].member.setting["class_weight"] == "balanced"
    assert root["event_share"] == pytest.approx((outcome.event & (outcome.time_months <= 36)).mean())
    name, threshold = left["rule"].split(" ≤ ")
    assert name == "c0_density" and abs((tables["mif"][name] <= float(threshold)).sum() - left["patients"]) <= 1
    for member, rows in fitted.tables()["ensemble_importance"].groupby("member"):
        usual = rows["importance"].median() if member == 1 else rows["importance"].mean()
        assert list(rows["important"]) == list(rows["importance"] >= 2 * usual)


def test_the_card_says_when_patients_values_are_stored():
    x = np.random.default_rng(0).normal(size=(120, 2))
    outcome = label_of(np.hypot(*x.T) > 1.2)  # a ring, which no linear member can learn
    fitter, model = ensemble(outcome, {"features": pd.DataFrame(x, outcome.event.index, ["a", "b"])})
    fitted = fitter.fit(model, folds_of(outcome)).fitted.model
    assert "logistic regression" not in set(fitted.tables()["ensemble_members"]["learner"])
    assert "holds training patients' feature values" in fitted.methods()


def test_nothing_of_the_held_out_patients_reaches_their_model():
    outcome, tables = mif_cohort(60)
    folds = folds_of(outcome)
    held, first = folds == 0, folds.index[folds == 0][:1].to_numpy()
    other = Survival(outcome.time_months.mask(held, 0.5), outcome.event ^ held)
    shifted = tables["mif"].add(900 * (held & (folds.index != first[0])), axis=0)
    found = []
    for each, table in ((outcome, tables["mif"]), (other, shifted)):
        fitter, model = ensemble(each, {"features": table})
        found.append(next(fitter.cross_validate(model, folds))[1].fitted.predict(fitter.supply, first))
    assert found[0].equals(found[1])


def test_those_lost_early_are_weighted_for_and_competing_deaths_are_no_events():
    random = np.random.default_rng(0)
    ids, (death, other, lost) = label_of(range(300)).event.index, random.exponential([[50], [90], [40]], (3, 300))
    time = np.minimum.reduce([death, other, lost])
    outcome = Survival(*(pd.Series(values, ids) for values in (time, time == death, time == other)))
    fitter, model = ensemble(outcome, {"features": pd.DataFrame({"a": random.normal(size=300)}, ids)}, draws=1)
    fitted = fitter.fit(model, folds_of(outcome)).fitted.model
    seen = stats.cumulative_incidence(time, time == death, time == other).at(36).estimate
    assert fitted.predict(fitter.supply["m"], ids.to_numpy()).mean() == pytest.approx(seen, abs=0.02)


@pytest.mark.parametrize("null", ["shuffled outcomes", "500 noise features"])
@pytest.mark.slow
def test_the_out_of_fold_score_is_at_chance(null):
    areas = []
    for seed in range(6):
        random, (outcome, tables) = np.random.default_rng(seed + 100), mif_cohort(90, seed)
        ids, order = outcome.event.index, random.permutation(90)
        if null == "shuffled outcomes":
            outcome = Survival(*(values.iloc[order].set_axis(ids) for values in (outcome.time_months, outcome.event)))
        noise = pd.DataFrame(random.normal(size=(90, 500)), ids).add_prefix("x")
        table = tables["mif"] if null == "shuffled outcomes" else noise
        areas.append(
            area(outcome, out_of_fold(*ensemble(outcome, {"features": table}), folds_of(outcome, seed, 3))["risk"])
        )
    assert np.mean(areas) == pytest.approx(0.5, abs=0.06)


def test_too_few_patients_or_a_missing_set_is_said_plainly():
    outcome, tables = mif_cohort(60)
    fitter, model = ensemble(outcome, {**tables, "mif": tables["mif"].iloc[:, :6]}, members="paper")
    with pytest.raises(TooFewError, match='nothing in "spatial" varies'):
        fitter.fit(model, folds_of(outcome))
    fitter, model = ensemble(few := label_of(np.arange(60) < 3), tables)
    fitter.analysis = fitter.analysis.model_copy(update={"min_events": 2})
    with pytest.raises(TooFewError, match=r"too few events \(3\) to tune"):
        fitter.fit(model, folds_of(few))


def search_table(areas):
    rows = [
        (sets, learner, *found) for sets, own in areas.items() for learner, found in zip(SEARCHED, own, strict=True)
    ]
    return pd.DataFrame(rows, columns=["sets", "learner", "auc", "sd"])


def test_a_near_tie_goes_to_the_steadier_learner_and_each_combination_gives_one_member():
    areas = {
        f"s{i}": [(0.6 + i / 50, 0.1), (0.595 + i / 50, 0.05), (0.585 + i / 50, 0), (0, 0), (0, 0)] for i in range(7)
    }
    assert winners(search_table(areas)) == [31, 26, 21, 16]


def test_a_useless_one_of_two_sets_gets_no_member():
    good = [(0.8 - i / 50, 0) for i in range(5)]
    assert sorted(winners(search_table({"a": good, "b": [(0.5, 0)] * 5, "ab": good}))) == [0, 1, 10, 11]


def test_feature_sets():
    columns = {"mif": ["mif_PD_L1_count", "mif_a_L20", "mif_a_L12.5"], "features": ["x_L20"], "clinical": ["age"]}
    usual = {"image": ["mif_PD_L1_count"], "spatial": ["mif_a_L20", "mif_a_L12.5"], "features": ["x_L20"]}
    assert feature_sets(columns, {}) == usual | {"clinical": ["age"]}
    named = feature_sets(columns, {"near": ["*_L20"], "rest": ["mif", "Age"]})
    assert named == {"near": ["mif_a_L20", "x_L20"], "rest": ["mif_PD_L1_count", "mif_a_L12.5", "age"]}
