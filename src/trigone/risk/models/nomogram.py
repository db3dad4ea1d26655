"""The nomogram of a fitted risk model."""

import numpy as np
import pandas as pd

from trigone.risk.models.baselines import RISK
from trigone.risk.models.fitted import Fitted
from trigone.risk.performance import Horizon
from trigone.risk.prognosis import MARKED_RISKS, risk_scale

_MAX_VARIABLES = 12


def own_nomogram(fitted: Fitted, training: pd.Series) -> pd.DataFrame:
    """Return the tick marks of the model's nomogram.

    If the score is a sum over a few variables, each variable has a scale. Otherwise there is one scale, for the risk
    score. The probability depends only on the total, so the nomogram is also valid with competing events.
    """
    calibration = fitted.calibration
    effects = fitted.model.effects()
    lowest = -calibration.centre / calibration.spread
    effects = {name: effect / calibration.spread for name, effect in effects.items()}
    if not 0 < len(effects) <= _MAX_VARIABLES:
        ends = [np.floor(training.min()), np.floor(training.max()) + 1]
        effects = {RISK: pd.Series(ends, ends)}
        lowest = 0.0
    points_per_risk = 100 / max(np.ptp(effect) for effect in effects.values())
    rows = [
        ("level" if isinstance(value, str) else "number", name, value, (part - effect.min()) * points_per_risk)
        for name, effect in effects.items()
        for value, part in effect.items()
    ]
    points = np.linspace(0, sum(np.ptp(effect) for effect in effects.values()) * points_per_risk, 2001)
    risks = lowest + sum(effect.min() for effect in effects.values()) + points / points_per_risk
    horizons: list[Horizon] = list(calibration.horizons) if calibration.intercept is None else [None]
    for horizon in horizons:
        probability = calibration.probability(risks, horizon)
        if np.ptp(probability) > 0 and (np.diff(probability) >= -1e-12).all():
            marks = [mark for mark in MARKED_RISKS if probability[0] <= mark <= probability[-1]]
            rows += [("risk", risk_scale(horizon), mark, np.interp(mark, probability, points)) for mark in marks]
    return pd.DataFrame(rows, columns=["kind", "scale", "value", "points"])
