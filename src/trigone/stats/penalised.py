"""Cox and logistic regression with an elastic-net penalty."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from trigone.stats.partial_likelihood import RiskSets

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From each patient's linear predictor to the negative log-likelihood and its gradient."""


def cox_loss(time: np.ndarray, event: np.ndarray) -> Loss:
    """Cox's partial likelihood, with Efron's method for ties."""
    sets = RiskSets(np.ascontiguousarray(time, float), event, None, efron=True)
    died, back = event[sets.order], np.argsort(sets.order)

    def loss(predictor: np.ndarray) -> tuple[float, np.ndarray]:
        ordered = np.maximum(predictor[sets.order] - predictor.max(), -600)
        risk = np.exp(ordered)
        total = sets.sums(risk[None].copy())[0]
        return float(np.log(total).sum() - ordered[sets.deaths].sum()), (risk * sets.exposure(total) - died)[back]

    return loss


def logistic_loss(event: np.ndarray, weight: np.ndarray) -> Loss:
    """The binomial likelihood at the best intercept, so that, as in Cox's, a shift of every predictor is no change."""
    sign = np.where(event, 1.0, -1.0)

    def loss(predictor: np.ndarray) -> tuple[float, np.ndarray]:
        margin = sign * (predictor + intercept(event, weight, predictor))
        return -float(weight @ special.log_expit(margin)), -weight * sign * special.expit(-margin)

    return loss


def intercept(event: np.ndarray, weight: np.ndarray, predictor: np.ndarray) -> float:
    """The log odds at a predictor of 0 that make the expected events equal the observed."""
    events = float(np.clip(weight @ event, 1e-9, weight.sum() - 1e-9))
    return optimize.brentq(
        lambda shift: weight @ special.expit(predictor + shift) - events, -predictor.max() - 50, 50 - predictor.min()
    )


def elastic_net(
    loss: Loss, x: np.ndarray, lasso: np.ndarray, ridge: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """The coefficients b that minimise loss(x b)/n + Σ lasso·|b| + Σ ridge·b²/2, which is glmnet's objective.

    `x` has a row per patient and columns on a scale near 1.
    """
    n, size = x.shape
    coef = np.zeros(size) if start is None else start.copy()
    active = (coef != 0) | (lasso == 0)
    for attempt in range(size + 1):  # terms join until none of the others would move from zero
        joining = ~active & (abs(loss(x @ coef)[1] @ x) / n > lasso + 1e-7)
        if attempt and not joining.any():
            break
        if (active := active | joining).any():
            coef[active] = _minimise(loss, x[:, active], lasso[active], ridge[active], coef[active])
    return coef


def _minimise(loss: Loss, x: np.ndarray, lasso: np.ndarray, ridge: np.ndarray, start: np.ndarray) -> np.ndarray:
    """With each coefficient as a positive part less a negative one, the objective is smooth."""
    n, size = x.shape

    def objective(parts: np.ndarray) -> tuple[float, np.ndarray]:
        coef = parts[:size] - parts[size:]
        value, gradient = loss(x @ coef)
        slope = gradient @ x / n + ridge * coef
        penalty = lasso @ (parts[:size] + parts[size:]) + ridge @ coef**2 / 2
        return value / n + penalty, np.concatenate([lasso + slope, lasso - slope])

    parts = np.maximum(np.concatenate([start, -start]), 0)
    options = {"gtol": 1e-6, "ftol": 1e-12}
    found = optimize.minimize(
        objective, parts, jac=True, method="L-BFGS-B", bounds=optimize.Bounds(0, np.inf), options=options
    )
    return found.x[:size] - found.x[size:]
