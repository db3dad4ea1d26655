import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from trigone import stats
from trigone.core.errors import InputError


def fit(table, covariates=("x", "arm"), **options):
    return stats.cox(table, **{"time": "time", "event": "event", "covariates": covariates, **options})


def slow_loglik(table, predictor, strata):
    """Efron's partial likelihood, one risk set at a time."""
    total, risk = 0.0, np.exp(predictor)
    for time, stratum in set(zip(table.time[table.event], strata[table.event], strict=True)):
        at_risk = (table.time >= time) & (strata == stratum)
        dead = at_risk & table.event & (table.time == time)
        shares = np.arange(dead.sum()) / dead.sum()
        total += predictor[dead].sum() - np.log(risk[at_risk].sum() - shares * risk[dead].sum()).sum()
    return total


@given(st.integers(0, 10_000), st.booleans())
def test_the_fit_is_the_maximum_of_the_slow_likelihood(simulate, seed, stratified):
    table = simulate(40, seed).assign(time=lambda t: t.time // 15)
    model = fit(table, ["x"], strata="site" if stratified else None)
    at = [slow_loglik(table, table.x * (model.coef[0] + d), table.site * stratified) for d in (-1e-3, 0, 1e-3)]
    assert model.solution.loglik == pytest.approx(at[1], rel=1e-10)
    assert at[0] < at[1] > at[2]
    assert model.se[0] == pytest.approx(1e-3 / np.sqrt(2 * at[1] - at[0] - at[2]), rel=1e-4)


def test_agrees_with_statsmodels_and_finds_the_planted_effects(simulate):
    table = simulate(2000)
    from statsmodels.duration.hazard_regression import PHReg

    design = np.column_stack([table.x, table.arm == "b", table.arm == "c"])
    theirs = PHReg(table.time, design, table.event, strata=table.site, ties="efron").fit()
    terms = fit(table, strata="site").terms
    assert list(terms) == ["term", "coef", "se", "hr", "low", "high", "p", "note"]
    assert list(terms.term) == ["x", "arm=b", "arm=c"]
    np.testing.assert_allclose(terms[["coef", "se", "p"]].T, [theirs.params, theirs.bse, theirs.pvalues], atol=1e-8)
    assert (abs(terms.coef - [0.7, 0.5, 0]) < 3 * terms.se).all()


def test_terms_is_an_ordinary_table(simulate):
    terms = fit(simulate()).terms
    pd.testing.assert_frame_equal(terms, pd.DataFrame(terms.to_dict("list")), check_dtype=False)
    assert terms.hr.dtype == float
    terms.columns.name, terms["extra"] = "changed", 1
    assert fit(simulate()).terms.columns.name is None
    assert terms.set_index("term").loc["x", "hr"] == pytest.approx(np.exp(terms.coef[0]))


@given(st.sampled_from([1e-9, 1e-3, 1e6]), st.sampled_from([0, -1e3]), st.integers(0, 99))
def test_units_and_order_change_nothing(simulate, scale, shift, seed):
    table = simulate(80)
    changed = table.assign(x=(table.x + shift) * scale, time=table.time * 30.4375).sample(frac=1, random_state=seed)
    np.testing.assert_allclose(fit(changed).terms.p, fit(table).terms.p, rtol=1e-6)


@pytest.mark.parametrize("spared", ["c", "a"])
def test_separation_spares_the_other_terms(simulate, spared):
    """In the limit, the arm without events is not at risk at all."""
    table = simulate().assign(event=lambda t: t.event & (t.arm != spared))
    terms, without = fit(table).terms, fit(table[table.arm != spared]).terms
    assert ["separation" in note for note in terms.note] == [False, spared == "a", True]
    assert terms.hr.isna().tolist() == [False, spared == "a", True]
    np.testing.assert_allclose(terms.loc[0, ["coef", "se"]].astype(float), [without.coef[0], without.se[0]], rtol=1e-5)


@pytest.mark.parametrize("n", [6, 30, 300])
def test_a_marker_that_orders_every_event_is_not_estimable(simulate, n):
    table = simulate(n).assign(event=1, x=lambda t: -t.exact)
    terms = fit(table, ["x"], time="exact").terms
    assert "separation" in terms.note[0]
    assert np.isnan(terms.hr[0])


@given(st.integers(0, 10_000), st.sampled_from([12, 30, 200]), st.sampled_from([["x"], ["x", "noise"]]))
def test_no_kind_of_separation_yields_a_number(simulate, seed, n, covariates):
    table = simulate(n, seed)
    for x in (-table.exact, -np.log(table.exact), ~table.event * table.x**6):
        assert fit(table.assign(x=x), covariates, time="exact").terms.note[0].startswith("not estimable")
    assert stats.logistic(table.assign(x=x), event="event", covariates=covariates).terms.note[0]


def test_a_large_but_finite_effect_is_estimated(simulate):
    table = simulate().assign(x=lambda t: t.noise / 4 - np.log(t.exact), event=1)
    terms = fit(table, ["x"], time="exact").terms
    assert terms.note[0] == ""
    assert terms.low[0] > 20


def test_constant_and_collinear_columns_get_their_reason(simulate):
    table = simulate().assign(flat=0.1, one="only", twice=lambda t: 2 * t.x + 1, by_site=lambda t: t.site * 2.0)
    terms = fit(table, ["flat", "one", "x", "twice", "by_site"], strata="site").terms
    assert ["same value" in note for note in terms.note] == [True, True, False, False, False]
    assert ["collinear" in note for note in terms.note] == [False, False, False, True, True]
    assert terms.coef[2] == pytest.approx(fit(table, ["x"], strata="site").coef[0])


@pytest.mark.parametrize(("events", "reason"), [(0, "no events"), (1, "too few events (1)"), (3, "(3) for 3 terms")])
def test_too_few_events(simulate, events, reason):
    model = fit(simulate().assign(event=lambda t: t.index < events))
    assert all(note.startswith("not estimable") and reason in note for note in model.terms.note)
    assert np.isnan([model.score_test.p, model.proportional_hazards()["x"].p, *model.risk(simulate(3), 12)]).all()


def test_a_blank_status_is_dropped_and_not_censored(simulate):
    table = simulate().astype({"event": "Int64", "x": object})
    table.loc[:19, "event"], table.loc[20:29, "x"], table.loc[30:39, "arm"] = pd.NA, None, None
    model = fit(table)
    assert (model.n, model.dropped, model.events_dropped) == (260, 40, table.event[20:40].sum())
    np.testing.assert_allclose(model.coef, fit(simulate()[40:]).coef)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"event": lambda t: t.event + 1}, r"event is 2 in row \d+.*1 for the event"),
        ({"event": lambda t: t.event.map({True: "Dead", False: "Alive"})}, "event must hold numbers"),
        ({"time": lambda t: t.time.mask(t.index == 13, -3)}, "time is -3 in row 14. Follow-up cannot be negative"),
        ({"time": lambda t: pd.to_timedelta(t.time, "D")}, "one number per patient"),
        ({"x": np.inf}, "x is inf in row 1"),
    ],
)
def test_bad_input_is_refused(simulate, change, message):
    with pytest.raises(InputError, match=message):
        fit(simulate().assign(**change))


def test_an_unknown_column_is_named(simulate):
    with pytest.raises(InputError, match=r'no column "age".*time'):
        fit(simulate(), ["age"])
    with pytest.raises(InputError, match="different orders"):
        fit(simulate(), time=simulate().time.sort_values())


def test_an_effect_that_reverses_fails_the_proportional_hazards_test(simulate):
    table = simulate(600)
    tests = fit(
        table.assign(early=np.where(table.time < 15, table.x, -table.x)), ["early", "noise"]
    ).proportional_hazards()
    assert tests["early"].p < 1e-6 < 0.01 < tests["noise"].p
    assert fit(table).proportional_hazards()["GLOBAL"].p > 0.01


def test_predicted_risk_is_the_true_one_and_an_unseen_level_has_none(simulate):
    model, new = fit(simulate(20_000), time="exact"), pd.DataFrame({"x": [1.0, -1, 0], "arm": ["b", "a", "z"]})
    truth = 1 - np.exp(-24 / 30 * np.exp([1.2, -0.7, np.nan]))
    np.testing.assert_allclose(model.risk(new, 24), truth, atol=0.015)
    limits = [fit(simulate(400, seed), time="exact").survival(new[1:2], 24).iloc[0] for seed in range(150)]
    assert np.mean([each.low < 1 - truth[1] < each.high for each in limits]) == pytest.approx(0.95, abs=0.045)
    with pytest.raises(InputError, match="stratified"):
        fit(simulate(), strata="site").risk(new, 24)


def test_absolute_risk_is_the_product_of_transition_matrices(simulate):
    table = simulate(competing=1)
    models, state = [fit(table, event=event) for event in ("event", "competing")], np.array([1.0, 0, 0])
    hazards = [np.diff(m.cumulative_hazard(np.arange(25))) * m.relative_risk(table)[0] for m in models]
    for own, other in zip(*hazards, strict=True):
        state = state @ expm(np.array([[-own - other, own, other], [0, 0, 0], [0, 0, 0]]))
    assert stats.absolute_risk(*models, table, 24)[0] == pytest.approx(state[1])


def test_absolute_risk_stays_true_when_event_times_are_merged(simulate):
    table, own = simulate(20_000, competing=1), np.exp(0.7)
    models = [fit(table, time="exact", event=event) for event in ("event", "competing")]
    truth = own / (own + 1) * (1 - np.exp(-(own + 1) * 24 / 30))
    assert stats.absolute_risk(*models, {"x": [1], "arm": ["a"]}, 24)[0] == pytest.approx(truth, abs=0.015)


@pytest.mark.parametrize("timed", [True, False])
def test_reading_the_nomogram_gives_the_models_risk(simulate, timed):
    table = simulate().assign(x=lambda t: -t.x)
    model = fit(table) if timed else stats.logistic(table, event="event", covariates=["x", "arm"])
    x, arm = (scales := stats.nomogram(model)).axes
    points = np.interp(table.x, x.values, x.points) + table.arm.map(dict(zip(arm.values, arm.points, strict=True)))
    assert x.points == (100, 0)
    risk = model.risk(table, 12) if timed else model.risk(table)
    np.testing.assert_allclose(scales.total_points(risk, 12), points, atol=1e-6)


def test_logistic_agrees_with_statsmodels(simulate):
    import statsmodels.api as sm

    table = simulate()
    theirs = sm.Logit(table.event, np.column_stack([np.ones(300), table.x, table.arm == "b", table.arm == "c"])).fit(
        disp=0
    )
    model = stats.logistic(table, event="event", covariates=["x", "arm"])
    np.testing.assert_allclose(model.terms[["coef", "se"]].T, [theirs.params[1:], theirs.bse[1:]], atol=1e-8)
    np.testing.assert_allclose(model.risk(table), theirs.predict(), atol=1e-8)
    assert model.likelihood_ratio_test.p == pytest.approx(theirs.llr_pvalue)


def test_logistic_separation_and_one_outcome(simulate):
    table = simulate().assign(event=lambda t: t.event | (t.arm == "c"), sure=lambda t: t.event + t.noise / 10, all=1)
    notes = stats.logistic(table, event="event", covariates=["x", "arm"]).terms.note
    assert ["separation" in note for note in notes] == [False, False, True]
    assert "separation" in stats.logistic(table, event="event", covariates=["sure"]).terms.note[0]
    assert "no patients without" in stats.logistic(table, event="all", covariates=["x"]).terms.note[0]
