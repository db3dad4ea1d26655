"""Kaplan-Meier and Aalen-Johansen curves, as R's `survfit` gives them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from trigone.stats.arrays import Values, complete
from trigone.stats.estimate import NAN, Estimate, Z


@dataclass(frozen=True)
class Curve:
    """A step function with its pointwise band. Each array has one value per distinct follow-up time."""

    time: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    estimate: np.ndarray
    se: np.ndarray
    low: np.ndarray
    high: np.ndarray
    start: float  # 1 for survival, 0 for cumulative incidence

    @property
    def n(self) -> int:
        return int(self.at_risk[0]) if len(self.time) else 0

    def number_at_risk(self, times: Values) -> np.ndarray:
        """How many are still followed at each of `times`."""
        return np.append(self.at_risk, 0)[np.searchsorted(self.time, times)]

    def at(self, time: float, *, extend: bool = False) -> Estimate:
        """The curve at `time`. Past the last patient it is unknown, unless nobody was left or `extend` carries it."""
        if not self.n or (time > self.time[-1] and self.censored[-1] and not extend):
            return Estimate(n=self.n, note="not estimable: nobody was followed for so long")
        if (step := int(np.searchsorted(self.time, time, side="right")) - 1) < 0:
            return Estimate(self.start, self.start, self.start, 0.0, n=self.n)
        value, low, high, se = (float(array[step]) for array in (self.estimate, self.low, self.high, self.se))
        return Estimate(value, low, high, se, n=self.n, events=int(self.events[: step + 1].sum()))

    def quantile(self, share: float) -> Estimate:
        """The time by which `share` have had the event, with limits read from the band; NaN if not reached."""
        rising = (self.estimate, self.high, self.low)
        falling = (1 - self.estimate, 1 - self.low, 1 - self.high)
        value, low, high = (_reached(self.time, curve, share) for curve in (falling if self.start else rising))
        note = "not reached" if np.isnan(value) else ""
        return Estimate(value, low, high, n=self.n, events=int(self.events.sum()), note=note)

    @property
    def median(self) -> Estimate:
        return self.quantile(0.5)

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({name: values for name, values in vars(self).items() if name != "start"})


def kaplan_meier(time: Values, event: Values, *, band: Literal["log", "log-log"] = "log") -> Curve:
    """The product-limit estimate of survival, with Greenwood's standard error. R's default band is "log"."""
    distinct, at_risk, leaving, (deaths,) = tally(*complete(time=time, event=event))
    survival = np.cumprod(1 - deaths / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(np.cumsum(deaths / at_risk / (at_risk - deaths)))
        spread[survival == 0] = NAN
        if band == "log":
            low, high = _log_band(survival, spread)
        else:
            power = np.exp(Z * spread / np.log(survival))
            low, high = np.exp(np.log(survival) / power), np.exp(np.log(survival) * power)
    return Curve(distinct, at_risk, deaths, leaving - deaths, survival, survival * spread, low, high, start=1.0)


def follow_up(time: Values, event: Values) -> Curve:
    """The reverse Kaplan-Meier curve, whose median is the median follow-up."""
    time, event = complete(time=time, event=event)
    return kaplan_meier(time, ~event)


def cumulative_incidence(time: Values, event: Values, competing: Values = None) -> Curve:
    """The Aalen-Johansen probability of having had the event, where a competing event rules it out.

    The standard error is the delta method's, which equals R's infinitesimal jackknife. The band is on the log scale.
    """
    distinct, at_risk, leaving, (own, other) = tally(*complete(time=time, event=event, competing=competing))
    ended = own + other
    before = np.append(1, np.cumprod(1 - ended / at_risk))[:-1]
    risk = np.cumsum(step := before * own / at_risk)
    greenwood, cross = ended / at_risk / np.maximum(at_risk - ended, 1), step / at_risk
    # Sums over earlier times of powers of (risk now - risk then), multiplied out so that they accumulate.
    variance = risk**2 * np.cumsum(greenwood) - 2 * risk * np.cumsum(risk * greenwood + cross)
    variance += np.cumsum(risk**2 * greenwood + 2 * risk * cross + cross * before * (1 - own / at_risk))
    se = np.sqrt(np.maximum(variance, 0))
    low, high = _log_band(risk, se / np.where(risk > 0, risk, 1))
    return Curve(distinct, at_risk, own, leaving - ended, risk, se, low, high, start=0.0)


def tally(time: np.ndarray, *marks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
    """The distinct times, with how many are at risk at each, leave at each, and leave with each of `marks`."""
    distinct, step, leaving = np.unique(time, return_inverse=True, return_counts=True)
    marked = [np.bincount(step[mark], minlength=len(distinct)) for mark in marks]
    return distinct, np.cumsum(leaving[::-1])[::-1], leaving, marked


def _log_band(value: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return value * np.exp(-Z * spread), np.minimum(value * np.exp(Z * spread), 1)


def _reached(time: np.ndarray, rising: np.ndarray, share: float) -> float:
    """When `rising` reaches `share`: the middle of the stretch, where it sits exactly there."""
    reached, passed = time[rising >= share - 1.5e-8], time[rising > share + 1.5e-8]
    return float(reached[0] + (passed[0] if len(passed) else time[-1])) / 2 if len(reached) else NAN
