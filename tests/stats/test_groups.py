import itertools

import numpy as np
import pytest
import scipy.stats
from hypothesis import assume, given
from hypothesis import strategies as st

from trigone import stats
from trigone.core.errors import InputError


@pytest.mark.parametrize("band", ["log", "log-log"])
def test_kaplan_meier_agrees_with_scipy(simulate, band):
    table = simulate().assign(event=lambda t: t.event & (t.time < 60))
    curve = stats.kaplan_meier(table.time, table.event, band=band)
    theirs = scipy.stats.ecdf(scipy.stats.CensoredData.right_censored(table.time, ~table.event)).sf
    np.testing.assert_allclose(curve.estimate, theirs.probabilities)
    if band == "log-log":
        np.testing.assert_allclose(curve.low, theirs.confidence_interval(method="log-log").low.probabilities)
    assert list(curve.number_at_risk([0, 12, 999])) == [300, (table.time >= 12).sum(), 0]


def test_medians_and_the_end_of_follow_up():
    assert stats.kaplan_meier([1, 2, 3, 4], [1, 1, 1, 1]).median.estimate == 2.5
    curve = stats.kaplan_meier([1, 2, 3, 4], [1, 0, 0, 0])
    assert curve.median.note == "not reached"
    assert (curve.at(0.5).estimate, curve.at(4).estimate, curve.at(5, extend=True).estimate) == (1, 0.75, 0.75)
    assert np.isnan(curve.at(5).estimate)
    assert stats.follow_up([1, 2, 3, 4], [1, 0, 0, 0]).median.estimate == 3


def test_cumulative_incidence_and_its_jackknife(simulate):
    table = simulate(60, competing=1)

    def slow(weight):
        risk, free = 0.0, 1.0
        for time in range(21):
            at_risk, now = weight[table.time >= time].sum(), weight * (table.time == time)
            risk += free * now[table.event].sum() / at_risk
            free *= 1 - now[table.event | table.competing].sum() / at_risk
        return risk

    found, value = stats.cumulative_incidence(table.time, table.event, table.competing).at(20), slow(np.ones(60))
    influence = [(slow(1 + 1e-6 * row) - value) / 1e-6 for row in np.eye(60)]
    assert (found.estimate, found.se) == pytest.approx((value, np.linalg.norm(influence)), rel=1e-5)
    assert found.estimate < 1 - stats.kaplan_meier(table.time, table.event).at(20).estimate
    with pytest.raises(InputError, match="only one can come first"):
        stats.cumulative_incidence(table.time, table.event, table.event)


def test_logrank_agrees_with_scipy_and_with_the_score_test(simulate):
    table = simulate()
    samples = [scipy.stats.CensoredData.right_censored(t.time, ~t.event) for _, t in table.groupby(table.arm == "b")]
    assert stats.logrank(table.time, table.event, table.arm == "b").p == pytest.approx(
        scipy.stats.logrank(*samples).pvalue
    )
    test = stats.logrank(table.exact, table.event, table.arm, strata=table.site)
    score = stats.cox(table, time="exact", event="event", covariates=["arm"], strata="site").score_test
    assert (test.statistic, test.df) == pytest.approx((score.statistic, 2))
    assert "no two groups" in stats.logrank(table.time, table.event, table.site, strata=table.site).note


@pytest.mark.parametrize("timed", [True, False])
def test_cutpoint_finds_a_planted_step(timed):
    rng = np.random.default_rng(0)
    marker = rng.integers(20, size=600)
    time = rng.exponential(np.where(marker >= 13, 1, 5))
    cut = stats.cutpoint(time if timed else None, time < 2, marker)
    assert (cut.threshold, cut.highest_low, cut.n_high) == (13, 12, (marker >= 13).sum())
    assert cut.p < 1e-6


def test_the_corrected_p_keeps_its_level_where_the_plain_one_does_not(simulate):
    corrected = plain = 0
    for table in (simulate(200, seed) for seed in range(200)):
        cut = stats.cutpoint(table.time, table.event, table.noise)
        corrected += cut.p < 0.05
        plain += stats.logrank(table.time, table.event, table.noise >= cut.threshold).p < 0.05
    assert corrected <= 14 < 60 < plain


def test_cutpoint_without_room_or_events():
    assert "no value leaves 10%" in stats.cutpoint(range(50), [1] * 50, [0] * 49 + [1]).note
    assert "no value leaves" in stats.cutpoint([1, 2], [1, 1], [3, 3]).note
    assert "no events" in stats.cutpoint(range(50), [0] * 50, range(50)).note


samples = st.lists(st.integers(-30, 30).map(lambda x: x / 10) | st.floats(-1e3, 1e3, width=32), min_size=1, max_size=70)


@given(samples, samples)
def test_wilcoxon_agrees_with_scipy_and_every_difference(x, y):
    assume(len(set(x + y)) > 1)
    found = stats.wilcoxon(x, y)
    theirs = scipy.stats.mannwhitneyu(x, y, method="exact" if found.exact else "asymptotic")
    assert (found.statistic, found.p) == pytest.approx((theirs.statistic, theirs.pvalue))
    assert found.estimate == pytest.approx(np.median(np.subtract.outer(x, y)), abs=1e-9)
    assert found.low <= found.estimate <= found.high


@pytest.mark.parametrize("n", [20, 400])
def test_the_shifts_interval_holds_the_shifts_that_the_test_accepts(n):
    x, y = np.random.default_rng(0).normal(size=(2, n))
    found = stats.wilcoxon(x + 1, y)
    for limit, outwards in ((found.low, -1e-9), (found.high, 1e-9)):
        assert stats.wilcoxon(x + 1 - limit - outwards, y).p < 0.05 <= stats.wilcoxon(x + 1 - limit + outwards, y).p


def slow_fisher(table):
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    law = scipy.stats.random_table(rows, columns)
    tops = itertools.product(
        *[[c for c in itertools.product(*map(range, columns + 1)) if sum(c) == n] for n in rows[:-1]]
    )
    tables = np.array([[*top, columns - np.sum(top, axis=0)] for top in tops])
    chances = law.pmf(tables[(tables >= 0).all(axis=(1, 2))])
    return chances[chances <= law.pmf(table) * (1 + 1e-7)].sum()


@given(st.sampled_from([(2, 2), (2, 4), (3, 3), (3, 2)]), st.lists(st.integers(0, 3), min_size=9, max_size=9))
def test_fisher_sums_every_table(shape, cells):
    table = np.reshape(cells[: shape[0] * shape[1]], shape)
    assume(table.any(axis=0).all() and table.any(axis=1).all())
    assert stats.fisher(table).p == pytest.approx(slow_fisher(table))


@given(st.lists(st.integers(0, 40), min_size=4, max_size=4))
def test_the_conditional_odds_ratio_agrees_with_scipy(cells):
    table = np.reshape(cells, (2, 2))
    assume(table.any(axis=0).all() and table.any(axis=1).all())
    found, theirs = stats.fisher(table).odds_ratio, scipy.stats.contingency.odds_ratio(table)
    assert (found.estimate, found.low, found.high) == pytest.approx((theirs.statistic, *theirs.confidence_interval()))


@pytest.mark.parametrize(
    ("table", "p"),
    [
        ([[30, 25, 12], [9, 41, 20], [15, 22, 8], [14, 19, 11]], 0.00456964451111),
        ([[300, 250, 120, 90, 41], [310, 200, 150, 100, 22]], 0.00447241691614),
    ],
)
def test_fisher_is_exact_for_a_cohorts_worth_of_patients(table, p):
    """The p-values are those of R 4.2's `fisher.test`, whose allowance for rounding is wider beyond 2 × 2."""
    found = stats.fisher(table)
    assert (found.p, found.note) == (pytest.approx(p, rel=1e-5), "")


def test_fisher_simulates_only_when_it_must_and_says_so():
    table = np.random.default_rng(0).poisson(300, (5, 4))
    found = stats.fisher(table)
    assert "random tables" in found.note
    assert found.p == pytest.approx(scipy.stats.chi2_contingency(table).pvalue, abs=0.01)
    assert "one category" in stats.fisher([[3, 4], [0, 0]]).note
    with pytest.raises(InputError, match="whole"):
        stats.fisher([[0.5, 1], [1, 1]])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_a_missing_p_spoils_no_other(p):
    np.testing.assert_allclose(stats.fdr([np.nan, *p]), [np.nan, *scipy.stats.false_discovery_control(p)])


@given(st.integers(6, 200), st.floats(0, 1))
def test_proportions_and_medians_agree_with_scipy(n, share):
    found, values = stats.proportion(k := round(share * n), n), np.random.default_rng(k).normal(size=n)
    assert (found.low, found.high) == pytest.approx(tuple(scipy.stats.binomtest(k, n).proportion_ci()))
    middle, limits = stats.median(values), scipy.stats.quantile_test(values).confidence_interval()
    assert (middle.estimate, middle.low, middle.high) == pytest.approx((np.median(values), *limits))


def test_the_detectable_ratio_is_found_four_times_in_five():
    rng, found = np.random.default_rng(0), 0
    for x in rng.normal(size=(400, 200)):
        time = rng.exponential(stats.detectable_ratio(200) ** -x)
        found += stats.cox({"x": x}, time=time, event=np.ones(200), covariates=["x"]).ratio(0).p < 0.05
    assert found / 400 == pytest.approx(0.8, abs=0.06)
