import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from trigone import stats
from trigone.core.errors import InputError

patients = st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(-4, 4)), min_size=2, max_size=30)


def every_pair(time, event, risk):
    """Which ordered pairs are comparable, and their credit."""
    earlier = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    comparable = earlier & (event[:, None] == 1)
    return comparable, comparable * (np.sign(risk[:, None] - risk) + 1) / 2


@given(patients)
def test_concordance_counts_every_pair(rows):
    time, event, risk = np.array(rows).T
    (pairs, credit), found = every_pair(time, event, risk), stats.concordance(time, event, risk)
    if not pairs.any():
        assert np.isnan(found.estimate)
        assert found.note.startswith("not estimable")
        return
    excess = credit - (c := credit.sum() / pairs.sum()) * pairs
    assert (found.estimate, found.se) == pytest.approx((c, np.linalg.norm(excess.sum(0) + excess.sum(1)) / pairs.sum()))
    assert stats.concordance(time, event, -risk).estimate == pytest.approx(1 - c)


def test_a_higher_risk_with_earlier_events_is_concordant_and_gets_no_false_interval():
    perfect = stats.concordance([1, 2, 3], [1, 1, 1], [9, 5, 1])
    assert perfect.estimate == 1
    assert np.isnan(perfect.low)


def test_strata_and_horizon_limit_the_pairs(simulate):
    table = simulate(80)
    pairs, credit = every_pair(*(table[name].to_numpy() for name in ("time", "event", "x")))
    allowed = (table.site.to_numpy()[:, None] == table.site.to_numpy()) & (table.time.to_numpy()[:, None] <= 20)
    found = stats.concordance(table.time, table.event, table.x, strata=table.site, horizon=20)
    assert found.estimate == pytest.approx(credit[allowed].sum() / pairs[allowed].sum())


def test_weighting_for_censoring_recovers_the_uncensored_scores():
    rng = np.random.default_rng(0)
    x, lost = rng.normal(size=20_000), rng.exponential(1, 20_000)
    death, everyone = rng.exponential(np.exp(-1.5 * x)), np.ones(20_000)
    time, event, risk = np.minimum(death, lost), death <= lost, 1 - np.exp(-np.exp(1.5 * x))
    truth = stats.concordance(death, everyone, x, horizon=1).estimate
    assert stats.concordance(time, event, x, horizon=1).estimate > truth + 0.008
    assert stats.concordance(time, event, x, horizon=1, method="uno").estimate == pytest.approx(truth, abs=0.004)
    assert stats.time_auc(time, event, x, 1).estimate == pytest.approx(metrics.roc_auc_score(death <= 1, x), abs=0.006)
    assert stats.brier(time, event, risk, 1).estimate == pytest.approx(np.mean(((death <= 1) - risk) ** 2), abs=0.005)
    table = stats.calibration(time, event, risk, 1)
    assert (abs(table.observed - table.predicted) < table.high - table.low).all()
    assert (table.high - table.low < 0.05).all()
    curve = stats.decision_curve(time, event, risk, 1, thresholds=[0.3]).iloc[0]
    benefit = np.where(death <= 1, 1, -3 / 7)
    assert list(curve[1:]) == pytest.approx([np.mean(benefit * (risk >= 0.3)), benefit.mean()], abs=0.01)


def test_the_bootstrap_is_the_c_of_each_resample(simulate):
    table = simulate(60)
    found = stats.bootstrap_concordance(table.time, table.event, table.x, draws=20, seed=3)
    resamples = [table.iloc[rows].reset_index() for rows in np.random.default_rng(3).integers(60, size=(20, 60))]
    np.testing.assert_allclose(found.draws, [stats.concordance(t.time, t.event, t.x).estimate for t in resamples])
    assert found.estimate == pytest.approx(stats.concordance(table.time, table.event, table.x).estimate)


def test_standard_errors_match_the_spread_between_studies(simulate):
    """With competing deaths, which the shared references lack."""
    tables = [simulate(300, seed, competing=0.7) for seed in range(200)]
    for statistic in (
        lambda t: stats.time_auc(t.time, t.event, t.x, 30, competing=t.competing),
        lambda t: stats.brier(t.time, t.event, 1 / (1 + np.exp(-t.x)), 30, competing=t.competing),
        lambda t: stats.cumulative_incidence(t.time, t.event, t.competing).at(30),
    ):
        found = [statistic(table) for table in tables]
        assert np.mean([each.se for each in found]) == pytest.approx(np.std([e.estimate for e in found]), rel=0.12)


def test_roc_encloses_the_auc_and_competing_deaths_are_controls(simulate):
    table = simulate(competing=1).assign(x=lambda t: t.x.round())
    curve = stats.roc(table.time, table.event, table.x, 20, competing=table.competing)
    area = stats.time_auc(table.time, table.event, table.x, 20, competing=table.competing).estimate
    assert np.trapezoid(curve.sensitivity, 1 - curve.specificity) == pytest.approx(area)
    seen = table[table.event | table.competing]
    area = stats.time_auc(seen.time, seen.event, seen.x, 20, competing=seen.competing).estimate
    assert area == pytest.approx(metrics.roc_auc_score(seen.event & (seen.time <= 20), seen.x))


@pytest.mark.parametrize(("horizon", "reason"), [(0.5, "no events by then"), (500, "nobody was followed")])
def test_a_horizon_outside_follow_up_is_not_estimable(simulate, horizon, reason):
    table = simulate()
    assert reason in stats.time_auc(table.time, table.event, table.x, horizon).note
    assert stats.roc(table.time, table.event, table.x, horizon).empty


def test_binary_scores_agree_with_scikit_learn(simulate):
    table = simulate()
    event, risk = table.event, (1 / (1 + np.exp(-table.x))).round(1)
    found = stats.classification(event, risk)
    assert stats.auc(event, risk).estimate == pytest.approx(metrics.roc_auc_score(event, risk))
    assert stats.brier(None, event, risk).estimate == pytest.approx(metrics.brier_score_loss(event, risk))
    expected = metrics.precision_recall_fscore_support(event, risk >= 0.5, average=None)
    names = ["npv", "ppv", "specificity", "sensitivity", "f1"]
    assert [found[name].estimate for name in names] == pytest.approx([*expected[0], *expected[1], expected[2][1]])
    with pytest.raises(InputError, match="probability"):
        stats.brier(None, event, table.x)


def test_a_perfect_auc_has_newcombes_interval():
    event = np.repeat([0, 1], 5)
    top, bottom = stats.auc(event, np.arange(10)), stats.auc(event, -np.arange(10))
    a = top.low
    variance = a * (1 - a) * (1 + 4 * (1 - a) / (2 - a) + 4 * a / (1 + a)) / 25
    assert (1 - a) / np.sqrt(variance) == pytest.approx(1.959964)
    assert (top.estimate, top.high, bottom.low, bottom.high) == pytest.approx((1, 1, 0, 1 - a))


def test_mismatched_patients_are_refused(simulate):
    table = simulate()
    with pytest.raises(InputError, match="different orders"):
        stats.concordance(table.time, table.event, table.x.sort_values())
    with pytest.raises(InputError, match="lengths"):
        stats.concordance(table.time, table.event, table.x[1:])
    with pytest.raises(InputError, match="same patients"):
        stats.difference(stats.auc(table.event, table.x), stats.auc(table.event[1:], table.x[1:]))


@pytest.mark.parametrize("name", ["concordance", "cutpoint", "logrank", "roc", "brier", "bootstrap_concordance"])
def test_a_status_of_one_and_two_is_refused(name):
    with pytest.raises(InputError, match="event is 2 in row 2"):
        getattr(stats, name)([1, 2, 3], [1, 2, 2], [0, 1, 1])


def test_fifty_thousand_patients_need_no_patient_by_patient_matrix(simulate):
    table = simulate(50_000, competing=0.5)
    arguments = table.exact, table.event, table.x
    tracemalloc.start()
    stats.cox(table, time="exact", event="event", covariates=["x", "arm"]).proportional_hazards()
    stats.concordance(*arguments), stats.cutpoint(*arguments), stats.time_auc(*arguments, 24)
    stats.bootstrap_concordance(*arguments, draws=8), stats.logrank(table.exact, table.event, table.arm)
    stats.wilcoxon(table.x[table.event], table.x[~table.event]), stats.auc(table.event, table.x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # a single byte per pair would be 2,500 MB
