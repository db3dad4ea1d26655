"""A fitted model's own point scales."""

import numpy as np
import pandas as pd

from trigone.risk.models.baselines import RISK
from trigone.risk.models.fitted import Fitted
from trigone.risk.prognosis import MARKED_RISKS, risk_scale

_MOST_VARIABLES = 12


def own_nomogram(fitted: Fitted, training: pd.Series) -> pd.DataFrame:
    """The marks of a scale for each variable where the model is a short sum, and otherwise for its risk alone.

    The probability depends only on the total, so this holds where events compete too.
    """
    calibration, effects = fitted.calibration, fitted.model.effects()
    lowest = -calibration.centre / calibration.spread
    effects = {name: effect / calibration.spread for name, effect in effects.items()}
    if not 0 < len(effects) <= _MOST_VARIABLES:
        ends = [np.floor(training.min()), np.floor(training.max()) + 1]
        effects, lowest = {RISK: pd.Series(ends, ends)}, 0.0
    per_risk = 100 / max(np.ptp(effect) for effect in effects.values())
    rows = [
        ("level" if isinstance(value, str) else "number", name, value, (part - effect.min()) * per_risk)
        for name, effect in effects.items()
        for value, part in effect.items()
    ]
    points = np.linspace(0, sum(np.ptp(effect) for effect in effects.values()) * per_risk, 2001)
    risks = lowest + sum(effect.min() for effect in effects.values()) + points / per_risk
    for horizon in calibration.horizons if calibration.intercept is None else [None]:
        chance = calibration.probability(risks, horizon)
        if np.ptp(chance) > 0 and (np.diff(chance) >= -1e-12).all():
            marks = [mark for mark in MARKED_RISKS if chance[0] <= mark <= chance[-1]]
            rows += [("risk", risk_scale(horizon), mark, np.interp(mark, chance, points)) for mark in marks]
    return pd.DataFrame(rows, columns=["kind", "scale", "value", "points"])
