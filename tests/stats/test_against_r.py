"""Every statistic against R's results on TCGA-BLCA."""

import numpy as np
import pytest

from trigone import stats
from trigone.io.table import read_table

FULL = ["marker1", "age", "sex", "T", "N"]


def close(found, expected, tolerance=1e-12):
    expected = np.array(expected, dtype=float)
    np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=tolerance, atol=tolerance)


def triple(result):
    return result.estimate, result.low, result.high


@pytest.mark.parametrize("band", ["log", "log-log"])
def test_kaplan_meier(tcga, reference, band):
    r = reference("km")
    groups = [(tcga[tcga[by] == level], r["by"][by][level]) for by in r["by"] for level in r["by"][by]]
    for patients, expected in [(tcga, r["overall"]), *groups]:
        curve, expected = stats.kaplan_meier(patients.time, patients.event, band=band), expected[band]
        close(triple(curve.median), [expected[key] for key in ("median", "median_lower", "median_upper")])
        at, found = expected["at"], [curve.at(time, extend=True) for time in (12, 36, 60)]
        close([(*triple(e), e.se) for e in found], np.transpose([at[k] for k in ("surv", "lower", "upper", "se")]))
        close(curve.number_at_risk([12, 36, 60]), at["n_risk"])
    table = stats.kaplan_meier(tcga.time, tcga.event, band=band).table.drop(columns="se")
    close(table.T, list(r["overall"][band]["table"].values()))


def test_follow_up(tcga, reference):
    r, curve = reference("km")["follow_up"], stats.follow_up(tcga.time, tcga.event)
    expected = np.transpose([r["reverse_km"], r["reverse_km_lower"], r["reverse_km_upper"]])
    close([triple(curve.quantile(share)) for share in r["probs"]], expected)


def test_logrank(tcga, reference):
    found = {name: stats.logrank(tcga.time, tcga.event, tcga[name]) for name in ("sex", "grade", "stage", "T", "N")}
    found["sex_stratified_by_stage"] = stats.logrank(tcga.time, tcga.event, tcga.sex, strata=tcga.stage)
    found["stage_whole_months"] = stats.logrank(tcga.month, tcga.event, tcga.stage)
    for name, test in found.items():
        r = reference("logrank")[name]
        close([test.statistic, test.df, test.p], [r["chisq"], r["df"], r["p"]])
        close([test.observed, test.expected], [r["observed"], r["expected"]])


MODELS = {
    "multivariable": {"covariates": FULL},
    "multivariable_breslow": {"covariates": FULL, "ties": "breslow"},
    "with_grade": {"covariates": [*FULL, "grade"]},
    "stratified": {"covariates": ["marker1", "marker2", "age", "sex"], "strata": "stage"},
    "whole_months_efron": {"covariates": FULL, "time": "month"},
    "whole_months_breslow": {"covariates": FULL, "time": "month", "ties": "breslow"},
    **{name: {"covariates": [name]} for name in [*FULL, "stage", "grade", "marker2"]},
}


@pytest.mark.parametrize("name", MODELS)
def test_cox(tcga, reference, name):
    r = {**reference("cox"), **reference("cox")["univariable"]}[name]
    fit = stats.cox(tcga, **{"time": "time", "event": "event", **MODELS[name]})
    assert [term.replace("=", "") for term in fit.terms.term] == r["terms"]
    assert (fit.n, fit.events, fit.dropped) == (r["n"], r["events"], r["dropped"])
    close(fit.terms.coef, r["coef"], 1e-7)
    close(
        fit.terms[["se", "hr", "low", "high", "p"]].T, [r[k] for k in ("se", "hr", "hr_lower", "hr_upper", "p")], 1e-6
    )
    close(fit.covariance, r["vcov"], 1e-6)
    for test, key in [(fit.likelihood_ratio_test, "lr"), (fit.score_test, "score"), (fit.wald_test, "wald")]:
        close([test.statistic, test.df], [r[f"{key}_test"]["statistic"], r[f"{key}_test"]["df"]], 1e-6)
    strata = tcga.stage if name == "stratified" else None
    c = stats.concordance(tcga[MODELS[name].get("time", "time")], tcga.event, fit.linear_predictor(tcga), strata=strata)
    close([c.estimate, c.se], [r["concordance"], r["concordance_se"]])
    for transform, expected in r.get("zph", {}).items():
        tests, expected = fit.proportional_hazards(transform), expected["by_term"]
        assert list(tests) == expected["row"]
        close([(t.statistic, t.df, t.p) for t in tests.values()], np.transpose(list(expected.values())[1:]), 1e-6)


def test_separation_is_flagged_and_its_tests_stand(tcga, reference):
    r, patients = reference("cox")["separation"], tcga[~((tcga.sex == "female") & (tcga.event == 1))]
    fit = stats.cox(patients, time="time", event="event", covariates=["sex"])
    assert "separation" in fit.terms.note[0]
    assert fit.terms[["coef", "hr", "low", "high", "p"]].isna().all(axis=None)
    close(fit.score_test.statistic, r["score_test"]["statistic"])
    close(fit.likelihood_ratio_test.statistic, r["lr_test"]["statistic"], 1e-7)
    close(stats.logrank(patients.time, patients.event, patients.sex).p, r["logrank"]["p"])


def test_concordance(tcga, reference):
    r = reference("concordance")
    for time, key in [("time", "harrell"), ("month", "harrell_whole_months")]:
        for name, expected in r[key].items():
            c = stats.concordance(tcga[time], tcga.event, tcga[name])
            close([c.n, c.estimate, c.se], [expected["n"], expected["c"], expected["se"]], 1e-14)
    uno = stats.concordance(tcga.time, tcga.event, tcga.marker1, method="uno", horizon=60)
    close([uno.estimate, uno.se], [r["uno_tau60"]["c"], r["uno_tau60"]["se"]])


def test_paired_and_bootstrap_concordance(tcga, reference):
    r, both = reference("concordance"), tcga.dropna(subset=["marker1", "age"])
    change = stats.difference(*(stats.concordance(both.time, both.event, both[name]) for name in ("marker1", "age")))
    close([change.estimate, change.se, change.p], [r["paired_marker1_minus_age"][k] for k in ("difference", "se", "p")])
    drawn, r = (
        stats.bootstrap_concordance(both.time, both.event, both.marker1, draws=2000),
        r["bootstrap_marker1_random"],
    )
    assert drawn.se == pytest.approx(r["sd"], rel=0.08)
    assert [drawn.low, drawn.high] == pytest.approx(r["percentile_ci"], abs=0.007)


@pytest.mark.parametrize("name", ["marker1", "marker2", "age", "marker1_whole_months"])
def test_cutpoint(tcga, reference, name):
    r = reference("maxstat")[name]
    cut = stats.cutpoint(tcga["month" if "months" in name else "time"], tcga.event, tcga[name.split("_")[0]])
    assert (cut.threshold, cut.highest_low, cut.n_low) == (r["next_value_above"], r["cutpoint"], r["n_low"])
    close([cut.statistic, cut.p, cut.p_lau94], [r["statistic"], r["p_lau92"], r["p_lau94"]], 1e-13)


@pytest.mark.parametrize("name", ["marker1", "age", "marker1_whole_months"])
def test_time_auc(tcga, reference, name):
    r, time = reference("time_auc")[name]["auc"], tcga["month" if "months" in name else "time"]
    found = [stats.time_auc(time, tcga.event, tcga[name.split("_")[0]], horizon) for horizon in r["time"]]
    close([area.estimate for area in found], r["value"], 1e-14)
    close([area.se for area in found], r["se"])


def test_predicted_risk_and_brier(tcga, reference, shared):
    r, fit = reference("time_auc")["cox_multivariable"], stats.cox(tcga, time="time", event="event", covariates=FULL)
    risks = read_table(shared / "reference/statistics/cox_predicted_risk.csv")
    patients = tcga.merge(risks)
    for i, horizon in enumerate([12, 36, 60]):
        close(fit.risk(patients, horizon), patients[f"risk_{horizon}"], 1e-7)
        error = stats.brier(patients.time, patients.event, patients[f"risk_{horizon}"], horizon)
        close(error.estimate, r["brier"]["value"][i], 1e-14)
        close(error.se, r["brier"]["se"][i])


def test_nomogram_and_calibration(tcga, reference):
    r, patients = reference("nomogram"), tcga.dropna(subset=FULL)
    fit = stats.cox(patients, time="time", event="event", covariates=FULL)
    scales = stats.nomogram(fit)
    for axis in scales.axes:
        assert list(axis.values) == r["axes"][axis.name]["value"]
        close(axis.points, r["axes"][axis.name]["points"], 1e-6)
    for i, horizon in enumerate(r["times"]):
        expected = [[patient[key][i] for key in ("surv", "lower", "upper")] for patient in r["patients"]]
        close(fit.survival(patients.head(), horizon), expected, 1e-7)
        totals = scales.total_points([1 - row[0] for row in expected], horizon)
        close(totals, [patient["total_points"] for patient in r["patients"]], 1e-6)
        table, c = (
            stats.calibration(patients.time, patients.event, fit.risk(patients, horizon), horizon),
            r["calibration"][i],
        )
        survival = 1 - table[["predicted", "observed", "high", "low"]][::-1]
        close(survival.T, [c["predicted"], c["observed"], c["lower"], c["upper"]], 1e-7)


def test_wilcoxon(reference):
    for r in reference("tests")["wilcoxon"].values():
        test = stats.wilcoxon(r["x"], r["y"])
        assert test.exact == ("exact" in r["method"])
        close([test.statistic, test.p, test.estimate], [r["W"], r["p"], r["median_of_differences"]])
        close([test.low, test.high], r["ci_tight"], 1e-11)


def test_fisher(reference):
    for r in reference("tests")["fisher"].values():
        test = stats.fisher(r["table"])
        assert (test.p, test.note) == (pytest.approx(r["p"], rel=1e-9), "")
        if "ci" in r:
            close(triple(test.odds_ratio), [r["odds_ratio"], *r["ci"]], 5e-3)


def test_fdr_delong_and_clopper_pearson(reference):
    r = reference("tests")
    close(stats.fdr(r["bh"]["p"]), r["bh"]["adjusted"])
    close(stats.fdr(r["bh"]["p_with_missing"]), r["bh"]["adjusted_with_missing"])
    areas = {name: stats.auc(r["delong"]["y"], r["delong"][f"{name}_values"]) for name in ("marker1", "age")}
    for name, area in areas.items():
        close(triple(area), [r["delong"][name]["auc"], *r["delong"][name]["ci"]])
    close(stats.difference(*areas.values()).p, r["delong"]["paired_p"])
    for case in r["clopper_pearson"]:
        close(triple(stats.proportion(case["k"], case["n"]))[1:], case["ci"])


def test_table_4_of_the_imc_paper(reference):
    """Ten rows of the paper keep missing values as a category; its subtype row drops them."""
    rows = reference("paper_tables")["table4"]
    for name, row in rows.items():
        counts = np.ravel([*row["counts"], row["missing"] or [0, 0]])
        level, response = np.repeat(["a", "a", "b", "b", None, None], counts), np.repeat([0, 1] * 3, counts)
        p = {how: stats.fisher(stats.crosstab(level, response, missing=how)).p for how in ("drop", "category")}
        close([p["category"], p["drop"]], [row["p_with_missing_row"], row["p_without_missing_row"]], 1e-10)
        assert round(p["drop" if name == "BRS" else "category"], 3) == row["printed_p"]
    assert len(rows) == 11
