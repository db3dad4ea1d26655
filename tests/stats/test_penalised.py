import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from statsmodels.duration.hazard_regression import PHReg

from trigone.stats.penalised import cox_loss, elastic_net, logistic_loss


def cohort(seed, n=120, size=8):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, size))
    time = np.ceil(random.exponential(20 / np.exp(x[:, 0] - 0.5 * x[:, 1])))  # with ties
    return x, time, random.random(n) < 0.7


@given(st.integers(0, 10_000), st.floats(0.005, 0.2), st.floats(0, 1))
def test_the_elastic_net_meets_the_optimality_conditions_of_an_independent_likelihood(seed, strength, share):
    x, time, event = cohort(seed, n=60)
    lasso, ridge = np.full(8, strength * share), np.full(8, strength * (1 - share))
    coef = elastic_net(cox_loss(time, event), x, lasso, ridge)
    slope = PHReg(time, x, event, ties="efron").score(coef) / len(x) - ridge * coef
    assert slope[coef != 0] == pytest.approx((lasso * np.sign(coef))[coef != 0], abs=2e-5)
    assert (abs(slope[coef == 0]) <= lasso[coef == 0] + 2e-5).all()


def test_a_coefficient_that_must_be_positive_stops_at_zero():
    x, time, event = cohort(0)
    coef = elastic_net(
        cox_loss(time, event), x[:, :3], np.zeros(3), np.zeros(3), positive=np.array([True, True, False])
    )
    assert coef[1] == 0 and coef[[0, 2]] == pytest.approx(
        PHReg(time, x[:, [0, 2]], event, ties="efron").fit().params, abs=1e-4
    )


@pytest.mark.filterwarnings("ignore:.*deprecated in version 1.10:FutureWarning")  # 1.9 lacks the new names
def test_weighted_ridge_logistic_regression_is_scikit_learns():
    x, time, _ = cohort(1)
    event, weight = time < 15, np.random.default_rng(0).uniform(0, 2, len(x))
    coef = elastic_net(logistic_loss(event, weight), x, np.zeros(8), np.full(8, 0.05))
    other = LogisticRegression(C=1 / (0.05 * len(x)), tol=1e-10).fit(x, event, sample_weight=weight)
    assert coef == pytest.approx(other.coef_[0], abs=1e-4)
