"""Agreement with R on a simulated cohort. `r/results.R` wrote the cohort and R's results, so these tests need no R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trigone import stats

FOLDER = Path(__file__).parent / "r"
R = json.loads((FOLDER / "results.json").read_text())
COHORT = pd.read_csv(FOLDER / "simulated_cohort.csv")
HORIZONS = (12, 36, 60)
COVARIATES = ["marker", "age", "stage"]
COX_MODELS = {
    "efron": {"covariates": COVARIATES},
    "breslow": {"covariates": COVARIATES, "ties": "breslow"},
    "stratified": {"covariates": COVARIATES, "strata": "site"},
    "categories": {"covariates": ["stage", "site"]},
}


def agrees(found, expected, tolerance=1e-10):
    np.testing.assert_allclose(np.array(found, dtype=float), np.array(expected, dtype=float), rtol=tolerance)


def with_interval(result):
    return result.estimate, result.low, result.high


@pytest.mark.parametrize("band", ["log", "log-log"])
def test_kaplan_meier(band):
    curve = stats.kaplan_meier(COHORT.months, COHORT.event, band=band)
    agrees([(*with_interval(curve.at(t)), curve.at(t).se) for t in HORIZONS], R["kaplan_meier"][band]["at"])
    agrees(with_interval(curve.median), R["kaplan_meier"][band]["median"])


def test_follow_up():
    agrees(with_interval(stats.follow_up(COHORT.months, COHORT.event).median), R["follow_up"])


def test_cumulative_incidence():
    curve = stats.cumulative_incidence(COHORT.months, COHORT.event, COHORT.competing)
    agrees([(curve.at(t).estimate, curve.at(t).se) for t in HORIZONS], R["cumulative_incidence"])


@pytest.mark.parametrize(("name", "strata"), [("plain", None), ("stratified", COHORT.site)])
def test_logrank(name, strata):
    test = stats.logrank(COHORT.months, COHORT.event, COHORT.stage, strata=strata)
    agrees([test.statistic, test.p], R["logrank"][name])


@pytest.mark.parametrize("name", COX_MODELS)
def test_cox(name):
    fit, expected = stats.cox(COHORT, time="months", event="event", **COX_MODELS[name]), R["cox"][name]
    assert (fit.n, fit.events) == (expected["n"], expected["events"])
    agrees(fit.terms[["coef", "se", "low", "high", "p"]], expected["terms"], 1e-6)
    agrees(fit.likelihood_ratio_test.statistic, expected["likelihood_ratio"], 1e-6)
    agrees(fit.score_test.statistic, expected["score"], 1e-6)
    agrees([test.statistic for test in fit.proportional_hazards().values()], expected["proportional_hazards"], 1e-6)
    strata = COHORT.site if name == "stratified" else None
    c_index = stats.concordance(COHORT.months, COHORT.event, fit.linear_predictor(COHORT), strata=strata)
    agrees([c_index.estimate, c_index.se], expected["concordance"])


def test_predicted_survival():
    fit = stats.cox(COHORT, time="months", event="event", covariates=COVARIATES)
    agrees(fit.survival(COHORT.dropna().head(), 36), R["predicted_survival"], 1e-6)


def test_logistic():
    fit = stats.logistic(COHORT, event="response", covariates=COVARIATES)
    agrees(fit.terms[["coef", "se", "low", "high", "p"]], R["logistic"], 1e-6)


@pytest.mark.parametrize(("method", "options"), [("harrell", {}), ("uno", {"horizon": 60})])
def test_concordance(method, options):
    c_index = stats.concordance(COHORT.months, COHORT.event, COHORT.marker, method=method, **options)
    agrees([c_index.estimate, c_index.se], R["concordance"][method])


@pytest.mark.parametrize(("name", "competing"), [("plain", None), ("competing", COHORT.competing)])
@pytest.mark.parametrize(("metric", "function"), [("auc", stats.time_auc), ("brier", stats.brier)])
def test_auc_and_brier_score_at_a_horizon(metric, function, name, competing):
    found = function(COHORT.days, COHORT.event, COHORT.probability, 1000, competing=competing)
    agrees([found.estimate, found.se], R["at_1000_days"][name][metric])


def test_auc():
    marker, probability = stats.auc(COHORT.response, COHORT.marker), stats.auc(COHORT.response, COHORT.probability)
    agrees(with_interval(marker), R["auc"]["marker"])
    agrees(stats.difference(marker, probability).p, R["auc"]["paired_p"])


def test_cutpoint():
    cut = stats.cutpoint(COHORT.days, COHORT.event, COHORT.marker)
    agrees([cut.highest_low, cut.statistic, cut.p], R["cutpoint"])


@pytest.mark.parametrize(("name", "patients"), [("exact", COHORT.head(40)), ("approximate", COHORT)])
def test_wilcoxon(name, patients):
    test = stats.wilcoxon(patients.marker[patients.response == 0], patients.marker[patients.response == 1])
    assert test.exact == (name == "exact")
    agrees([test.statistic, test.p], R["wilcoxon"][name])


@pytest.mark.parametrize("name", ["site", "stage"])
def test_fisher(name):
    agrees(stats.fisher(stats.crosstab(COHORT[name], COHORT.response)).p, R["fisher"][name])


def test_proportion_and_false_discovery_rate():
    found = stats.proportion(int(COHORT.response.sum()), len(COHORT))
    agrees([found.low, found.high], R["proportion"])
    agrees(stats.fdr(COHORT.probability.head(20) ** 3), R["fdr"])
