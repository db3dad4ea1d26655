"""Arguments that would give a wrong number if they were taken as they come."""

from functools import partial

import numpy as np
import pytest

from trigone import TrigoneError, stats


def test_a_paired_difference_refuses_scores_that_are_missing_in_different_patients(simulate):
    patients = simulate()
    one, other = patients.index[patients.event & (patients.time < 20)][:2]  # so that the counts stay equal
    risk, noise = patients.x.rank(pct=True), patients.noise.rank(pct=True)
    for statistic in (
        partial(stats.auc, patients.event),
        partial(stats.concordance, patients.time, patients.event),
        partial(stats.time_auc, patients.time, patients.event, horizon=30),
        partial(stats.brier, patients.time, patients.event, horizon=30),
    ):
        first = statistic(risk.mask(risk.index == one))
        assert np.isfinite(stats.difference(first, statistic(noise.mask(noise.index == one))).p)
        with pytest.raises(TrigoneError, match="missing in different rows"):
            stats.difference(first, statistic(noise.mask(noise.index == other)))


def test_a_misspelled_option_is_refused():
    with pytest.raises(TrigoneError, match='Use "log" or "log-log"'):
        stats.kaplan_meier([1, 2], [1, 0], band="plain")
    with pytest.raises(TrigoneError, match='Use "drop" or "category"'):
        stats.crosstab(["a", None], [1, 0], missing="Category")


def test_the_ratio_for_a_decrease_is_the_reciprocal(simulate):
    fit = stats.cox(simulate(), time="time", event="event", covariates=["x"])
    up, down = fit.ratio(0, per=2), fit.ratio(0, per=-2)
    assert [down.estimate, down.low, down.high] == pytest.approx([1 / up.estimate, 1 / up.high, 1 / up.low])
    assert (down.se, down.p) == (up.se, up.p)
