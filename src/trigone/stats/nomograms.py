"""A model as a nomogram's point scales, as R's `rms::nomogram` defines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from trigone.stats.cox_model import Cox
from trigone.stats.estimate import NAN
from trigone.stats.logistic_model import Logistic


@dataclass(frozen=True)
class Axis:
    """A variable's levels, or the two ends of its observed range, with the points of each."""

    name: str
    values: tuple
    points: tuple[float, ...]
    categorical: bool


@dataclass(frozen=True)
class Nomogram:
    """The variable with the widest effect spans 100 points. Without `axes`, `note` says why there is none."""

    model: Cox | Logistic
    axes: tuple[Axis, ...] = ()
    points_per_unit: float = NAN  # of the linear predictor
    lowest: float = NAN  # the linear predictor at no points
    note: str = ""

    def total_points(self, risks: Sequence[float], horizon: float = np.inf) -> np.ndarray:
        """The total at which the probability of the event (by `horizon`, for a Cox model) is each of `risks`."""
        if isinstance(self.model, Cox):
            with np.errstate(divide="ignore"):
                predictor = np.log(-np.log1p(-np.asarray(risks)) / self.model.cumulative_hazard(horizon))
        else:
            predictor = special.logit(risks) - self.model.intercept
        return (predictor - self.lowest) * self.points_per_unit


def nomogram(model: Cox | Logistic) -> Nomogram:
    """The point scales of `model`, every term of which must be estimable."""
    if failed := [f"{name} is {n}" for name, n in zip(model.cases.names, model.solution.notes, strict=True) if n]:
        return Nomogram(model, note=failed[0])
    coefs = np.split(model.coef, np.cumsum([len(variable.terms) for variable in model.variables])[:-1])
    ends = [(float(x.min()), float(x.max())) for x in model.cases.values]
    effects = [
        np.append(0, coef) if variable.levels else coef * span
        for variable, coef, span in zip(model.variables, coefs, ends, strict=True)
    ]
    if not (widest := max(float(np.ptp(effect)) for effect in effects)):
        return Nomogram(model, note="no variable has any effect")
    axes = tuple(
        Axis(v.name, v.levels or span, tuple((100 * (effect - effect.min()) / widest).tolist()), bool(v.levels))
        for v, span, effect in zip(model.variables, ends, effects, strict=True)
    )
    lowest = sum(effect.min() for effect in effects) - model.coef @ model.cases.centre
    return Nomogram(model, axes, 100 / widest, float(lowest))
