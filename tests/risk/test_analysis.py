from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from pydantic import ValidationError
from risk.planted import study

from trigone import stats
from trigone.core.errors import InputError
from trigone.core.outcome import Survival
from trigone.risk.analysis import analyse
from trigone.risk.endpoint import OUT_OF_FOLD, SELECTED
from trigone.risk.settings import AnalysisSettings


def tables(cohort, markers, **settings):
    return analyse(cohort, markers, AnalysisSettings(**{"max_featured": 1, **settings})).tables()


def rows(table, **values):
    return table[(table[list(values)] == pd.Series(values)).all(axis="columns")]


def row(table, **values):
    (found,) = rows(table, **values).itertuples()
    return found


@pytest.fixture(scope="module")
def large():
    cohort, markers = study(3000, cohorts="ABC", endpoints=("os", "dss", "response"))
    markers["present"] = (markers.harmful > 11) * 1.0
    return cohort, markers, tables(cohort, markers, featured=("harmful",))


@pytest.mark.parametrize("endpoint", ["os", "dss", "response"])
def test_planted_effects_are_found_and_adjustment_removes_a_proxy(large, endpoint):
    found = rows(large[2]["associations"], endpoint=endpoint, cohort="Pooled validation")
    adjusted = rows(found, model="adjusted").set_index("biomarker")
    assert np.log(adjusted.ratio[["harmful", "protective"]]).tolist() == pytest.approx([0.55, -0.55], abs=0.13)
    assert row(found, model="unadjusted", biomarker="proxy").fdr < 1e-6 < 0.01 < adjusted.fdr["proxy"]
    np.testing.assert_allclose(adjusted.fdr, scipy.stats.false_discovery_control(adjusted.p))
    assert (adjusted.contrast["present"], adjusted.per["present"]) == ("1 vs 0", 1)
    assert adjusted.per["harmful"] == pytest.approx(large[1].harmful[large[0].membership == "A"].std())


def test_pooled_cohorts_are_stratified(large):
    cohort, markers, found = large
    outcome, table = cohort.outcomes["os"], markers.assign(site=cohort.membership.where(cohort.membership != "A"))
    fit = stats.cox(table, time=outcome.time_months, event=outcome.event, covariates=["harmful"], strata="site")
    pooled = row(
        found["associations"], endpoint="os", cohort="Pooled validation", biomarker="harmful", model="unadjusted"
    )
    assert (pooled.n, pooled.ratio) == pytest.approx((2000, np.exp(fit.coef[0] * pooled.per)))


def test_a_searched_cutoff_is_marked_in_development_and_carried_unchanged(large):
    cohort, markers, found = large
    groups = rows(found["groups"], endpoint="os", biomarker="harmful").set_index("cohort")
    development, outcome = cohort.membership == "A", cohort.outcomes["os"]
    cut = stats.cutpoint(outcome.time_months[development], outcome.event[development], markers.harmful[development])
    assert (groups.threshold == cut.threshold).all()
    assert groups.optimistic.to_dict() == {"A": True, "B": False, "C": False, "Pooled validation": False}
    assert (groups.p["A"], np.isnan(groups.adjusted_p["A"])) == (cut.p, True)
    assert groups.high_group_n["B"] == (markers.harmful[cohort.membership == "B"] >= cut.threshold).sum()
    assert groups.low["B"] > 1


@pytest.mark.parametrize("endpoint", ["os", "dss", "response"])
def test_the_frozen_model_is_calibrated_and_adds_to_the_clinical_one(large, endpoint):
    """Under competing deaths this fails for one minus survival, which overstates the risk."""
    keys = {"endpoint": endpoint, "cohort": "Pooled validation"}
    calibration = rows(large[2]["calibration"], **keys)
    np.testing.assert_allclose(calibration.predicted, calibration.observed, atol=0.07)
    assert row(large[2]["added_value"], **keys).low > 0
    benefit = rows(large[2]["decision_curves"], **keys, threshold=0.5).set_index("model").net_benefit
    assert benefit["clinical + harmful"] > benefit["clinical"]
    assert (endpoint in set(large[2]["nomogram"].endpoint)) == (endpoint != "dss")


def test_the_published_terms_and_baseline_give_the_predictions(large):
    cohort, markers, found = large
    keys, patients = {"endpoint": "os", "model": "clinical + harmful"}, cohort.membership == "B"
    terms, stage = rows(found["terms"], **keys), cohort.clinical.stage
    x = np.column_stack([cohort.clinical.age, stage == "III", stage == "IV", markers.harmful])[patients]
    hazard = row(found["baseline"], **keys, horizon=36).value * np.exp((x - terms.centre.values) @ terms.coef.values)
    thirds = rows(found["calibration"], **keys, cohort="B", horizon=36)
    assert np.mean(1 - np.exp(-hazard)) == pytest.approx(np.average(thirds.predicted, weights=thirds.n))


def test_scores_keep_their_direction_and_say_their_basis(large):
    table = rows(large[2]["performance"], endpoint="os", metric="c_index", cohort="A").set_index("model")
    assert table.high["protective"] < 0.5 < table.low["harmful"]
    assert (table.basis["harmful"], table.basis["clinical + harmful"]) == ("as measured", OUT_OF_FOLD)
    assert set(rows(tables(*study())["added_value"], cohort="A").basis) == {SELECTED}
    curve = rows(tables(*study(), featured=("protective",))["roc"], cohort="B")
    assert (set(curve.direction), curve.auc.iloc[0] > 0.6) == ({"lower"}, True)


def test_groupings_and_labels_use_wilcoxon_or_fisher(large):
    cohort, markers, found = large
    basal = row(found["groupings"], biomarker="noise0", cohort="A", group="basal")
    assert (basal.test, basal.versus) == ("Wilcoxon", "not basal")
    assert basal.low < 1 < basal.high < 1.3
    present, development = row(found["comparisons"], biomarker="present", cohort="A"), cohort.membership == "A"
    theirs = scipy.stats.fisher_exact(
        pd.crosstab(markers.present[development], cohort.outcomes["response"].event[development])
    )
    assert (present.test, present.p) == ("Fisher", pytest.approx(theirs.pvalue))
    assert present.estimate == pytest.approx(theirs.statistic, rel=0.01)


def test_an_effect_in_one_sex_shows_as_an_interaction():
    cohort, markers = study(1200, cohorts="A")
    markers = markers[["harmful"]].mask(cohort.clinical.sex == "male", 10 + 2 * markers.noise0, axis="index")
    found = tables(cohort, markers)["subgroups"].set_index("level")
    assert found.low["female"] > found.high["male"] > 1 > found.low["male"]
    assert found.interaction_p["male"] < 1e-4 < 0.01 < found.interaction_p["≥ 68"]


def test_validation_patients_change_nothing_that_is_fitted():
    (cohort, markers), (other, other_markers) = study(), study(seed=1)
    away, (own, theirs) = cohort.membership == "B", (c.outcomes["os"] for c in (cohort, other))
    outcome = Survival(own.time_months.mask(away, theirs.time_months), own.event.mask(away, theirs.event))
    changed = replace(cohort, outcomes={"os": outcome}, clinical=cohort.clinical.mask(away, other.clinical))
    before, after = tables(cohort, markers), tables(changed, markers.mask(away, other_markers * 3))
    for name, table in before.items():
        development = (
            {"cohort": "A"} if "cohort" in table else {"group": "A"} if "group" in table else {"endpoint": "os"}
        )
        pd.testing.assert_frame_equal(*(rows(t, **development).reset_index(drop=True) for t in (table, after[name])))


def test_out_of_fold_scores_are_at_chance_on_noise():
    """In sample, these twelve noise covariates give a C of about 0.65."""
    scores = []
    for seed in range(12):
        cohort, markers = study(90, seed=seed, noise=12, cohorts="A", effect=0)
        noise = markers.filter(like="noise")
        cohort = replace(cohort, clinical=noise, adjust=tuple(noise), subgroups=(), groupings=())
        scores.append(row(tables(cohort, markers[[]])["performance"], metric="c_index").estimate)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.04)


def test_given_and_median_cutoffs_need_no_correction():
    cohort, markers = study()
    markers["sparse"] = markers.noise0.clip(lower=1)
    found = tables(cohort, markers, cutoff="median", cutoffs={"harmful": {"value": 11, "source": "a pilot"}})["groups"]
    development, outcome, found = markers[cohort.membership == "A"], cohort.outcomes["os"], rows(found, cohort="A")
    thresholds = dict(zip(found.biomarker, found.threshold, strict=True))
    assert (thresholds["harmful"], thresholds["proxy"]) == (11, development.proxy.median())
    assert thresholds["sparse"] == development["sparse"][development["sparse"] > 1].min()
    plain = stats.logrank(
        outcome.time_months[development.index], outcome.event[development.index], development.harmful >= 11
    )
    assert (row(found, biomarker="harmful").p, found.optimistic.any()) == (plain.p, False)


def test_missing_covariates_are_counted_named_or_kept():
    cohort, markers = study()
    cohort.clinical.loc[lost := cohort.membership.index[:20:2], "stage"] = np.nan
    keys, dropped = {"cohort": "A", "biomarker": "harmful", "model": "adjusted"}, tables(cohort, markers)
    effect = row(dropped["associations"], **keys)
    assert (effect.n, effect.lost, effect.events_lost) == (190, 10, cohort.outcomes["os"].event[lost].sum())
    assert dropped["missing_covariates"].patient.tolist() == lost.tolist()
    assert row(tables(cohort, markers, missing_covariates="category")["associations"], **keys).n == 200


def test_validation_cohorts_may_have_their_own_covariates():
    cohort, markers = study()
    cohort.clinical.loc[cohort.membership == "B", "stage"] = np.nan
    keys = {"cohort": "B", "biomarker": "harmful", "model": "adjusted"}
    assert "no patient has the values" in row(tables(cohort, markers)["associations"], **keys).note
    assert row(tables(cohort, markers, validation_adjust=("age",))["associations"], **keys).n == 200


def test_what_cannot_be_estimated_says_why_and_spoils_nothing():
    cohort, markers = study(cohorts="A")
    event = cohort.outcomes["os"].event
    odd = {"flat": 0.3, "spared": ~event & (markers.noise0 > 0), "age": cohort.clinical.age, "nobody": np.nan}
    found = tables(cohort, markers.assign(**odd, rare=markers.harmful.where(event.cumsum() < 4)))
    notes = found["associations"].set_index(["biomarker", "model"]).note
    assert "same value" in notes["flat", "unadjusted"]
    assert "separation" in notes["spared", "unadjusted"]
    assert "too few events (3)" in notes["rare", "unadjusted"]
    assert (notes["age", "unadjusted"], "collinear" in notes["age", "adjusted"]) == ("", True)
    assert "nobody" not in notes
    assert (found["associations"].fdr.isna() == (found["associations"].note != "")).all()
    assert row(found["groups"], biomarker="spared").p < 1e-6


def test_wrong_settings_and_infinite_values_are_refused_together():
    cohort, markers = study(30)
    with pytest.raises(InputError) as refusal:
        tables(cohort, markers.assign(ratio=np.inf), featured=("harmfull",), validation_adjust=("sex",))
    assert [word in str(refusal.value) for word in ('"harmfull"', '"sex"', "infinite for patient P00000")] == [True] * 3
    for wrong in ({"cutof": "median"}, {"horizons_months": [0]}, {"cutoffs": {"x": {"value": 1, "source": " "}}}):
        with pytest.raises(ValidationError):
            AnalysisSettings(**wrong)
