"""Cox and logistic regression with an elastic-net penalty."""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from trigone.stats.partial_likelihood import RiskSets

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""A function of the patients' linear predictors that returns the negative log-likelihood and its gradient."""
_TOLERANCE, _MAX_ROUNDS = 2e-6, 50


def cox_loss(time: np.ndarray, event: np.ndarray) -> Loss:
    """Return the negative log partial likelihood of a Cox model, with Efron's method for ties."""
    sets = RiskSets(np.ascontiguousarray(time, float), event, None, efron=True)
    died = event[sets.order]
    back = np.argsort(sets.order)

    def loss(predictor: np.ndarray) -> tuple[float, np.ndarray]:
        ordered = np.maximum(predictor[sets.order] - predictor.max(), -600)
        risk = np.exp(ordered)
        total = sets.sums(risk[None].copy())[0]
        return float(np.log(total).sum() - ordered[sets.deaths].sum()), (risk * sets.exposure(total) - died)[back]

    return loss


def logistic_loss(event: np.ndarray, weight: np.ndarray) -> Loss:
    """Return the binomial loss at the best intercept. Like Cox's, it ignores a constant added to the predictor."""
    sign = np.where(event, 1.0, -1.0)

    def loss(predictor: np.ndarray) -> tuple[float, np.ndarray]:
        margin = sign * (predictor + intercept(event, weight, predictor))
        return -float(weight @ special.log_expit(margin)), -weight * sign * special.expit(-margin)

    return loss


def intercept(event: np.ndarray, weight: np.ndarray, predictor: np.ndarray) -> float:
    """Return the intercept at which the expected number of events equals the observed number."""
    total = float(weight.sum())
    events = min(max(float(weight @ event), 1e-9), total - 1e-9)
    log_odds = math.log(events / (total - events)) - float(weight @ predictor) / total
    low, high = -float(predictor.max()) - 50, 50 - float(predictor.min())
    for _ in range(200):  # Newton's method, bisecting where a step would leave the bracket
        probability = special.expit(predictor + log_odds)
        excess = float(weight @ probability) - events
        if abs(excess) < 1e-11 * total:
            break
        low, high = (low, log_odds) if excess > 0 else (log_odds, high)
        log_odds -= excess / max(float(weight @ (probability - probability * probability)), 1e-300)
        log_odds = log_odds if low < log_odds < high else (low + high) / 2
    return log_odds


def elastic_net(
    loss: Loss,
    x: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    start: np.ndarray | None = None,
    positive: np.ndarray | bool = False,
) -> np.ndarray:
    """The coefficients b that minimise loss(x b)/n + Σ lasso·|b| + Σ ridge·b²/2, which is glmnet's objective.

    `x` has a row per patient and columns on a scale near 1. The coefficients that `positive` marks are 0 or more.
    """
    coef = np.zeros(x.shape[1]) if start is None else start.copy()
    for _ in range(_MAX_ROUNDS):
        gradient = loss(x @ coef)[1] @ x / len(x) + ridge * coef
        sign = np.where(coef != 0, np.sign(coef), -np.sign(gradient))
        active = (coef != 0) | ((abs(gradient) > lasso) & ~((sign < 0) & positive))
        if not active.any() or abs(gradient + lasso * sign)[active].max() < _TOLERANCE:
            break
        signs = np.where((lasso > 0) | positive, sign, 0)[active]
        coef[active] = _minimise(loss, x[:, active], (lasso * sign)[active], ridge[active], coef[active], signs)
    return coef


def _minimise(
    loss: Loss, x: np.ndarray, lasso_slope: np.ndarray, ridge: np.ndarray, start: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """Minimise while the coefficients keep their `signs` (0 allows either), so the lasso penalty is linear."""

    def objective(coef: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(x @ coef)
        return value / len(x) + lasso_slope @ coef + ridge @ coef**2 / 2, gradient @ x / len(
            x
        ) + lasso_slope + ridge * coef

    bounds = optimize.Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    options = {"gtol": _TOLERANCE / 2, "ftol": 0}
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
