"""Cox regression, as R's `coxph`, `cox.zph` and `survfit`."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from trigone.core.errors import InputError
from trigone.stats import arrays
from trigone.stats.arrays import Values
from trigone.stats.design import Table, column
from trigone.stats.estimate import NAN, ChiSquare, Z
from trigone.stats.newton import Solution, maximise
from trigone.stats.partial_likelihood import PartialLikelihood, RiskSets
from trigone.stats.proportional import Transform, proportional_hazards
from trigone.stats.regression import Cases, Regression


@dataclass
class Cox(Regression):
    """A fitted Cox model. A hazard ratio above 1 means that higher values go with earlier events."""

    likelihood: PartialLikelihood | None = field(default=None, repr=False)  # None where nothing could be fitted
    columns = pd.Index(["term", "coef", "se", "hr", "low", "high", "p", "note"])

    def proportional_hazards(self, transform: Transform = "km") -> dict[str, ChiSquare]:
        """The test of each variable, and of all under "GLOBAL". A small p says that an effect changes with time."""
        owners = [variable.name for variable in self.variables for _ in variable.terms]
        if self.likelihood is None:
            return dict.fromkeys([*owners, "GLOBAL"], ChiSquare(note=self.solution.notes[0]))
        return proportional_hazards(self.likelihood, self.solution, owners, transform)

    def cumulative_hazard(self, times: Values) -> np.ndarray:
        """Efron's cumulative hazard at `times` of the average patient, whose linear predictor is 0."""
        death_time, steps, _ = self._baseline
        return np.append(0, np.cumsum(steps))[np.searchsorted(death_time, times, side="right")] + self._unfitted

    def risk(self, table: Table, horizon: float) -> np.ndarray:
        """Each patient's probability of the event by `horizon`, where nothing competes with it."""
        return -np.expm1(-self.cumulative_hazard(horizon) * self.relative_risk(table))

    def relative_risk(self, table: Table) -> np.ndarray:
        """Each patient's hazard over the average patient's."""
        return np.exp(np.minimum(self.linear_predictor(table), 300))

    def survival(self, table: Table, horizon: float) -> pd.DataFrame:
        """Each patient's survival at `horizon` as `estimate`, with `low` and `high` on the log scale."""
        death_time, steps, mean = self._baseline
        steps = np.where(death_time <= horizon, steps, 0)
        slope = self._standardise(table) * steps.sum() - (mean @ steps)[:, None]
        variance = steps @ steps + np.sum(slope * (self.solution.covariance @ slope), axis=0)
        limits = steps.sum() + Z * np.sqrt(variance) * np.array([[0], [1], [-1]])
        values = np.exp(-np.maximum(limits, 0) * self.relative_risk(table))
        return pd.DataFrame(values.T, columns=["estimate", "low", "high"], index=getattr(table, "index", None))

    @property
    def event_times(self) -> np.ndarray:
        return self._baseline[0]

    @property
    def _unfitted(self) -> float:
        return NAN if self.likelihood is None else 0.0

    @cached_property
    def _baseline(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By death, earliest first: its time, its step in the hazard, and its risk set's mean terms."""
        if self.likelihood is None:
            return np.empty(0), np.empty(0), np.empty((len(self.coef), 0))
        if len(self.likelihood.sets.runs) > 1:
            raise InputError("A stratified model has no single baseline hazard. Fit it without strata to predict.")
        _, total, mean = self.likelihood.moments(self.solution.coef)
        return self.likelihood.sets.death_time[::-1], 1 / total[::-1], mean[:, ::-1]


def cox(
    table: Table,
    *,
    time: str | Values,
    event: str | Values,
    covariates: Sequence[str],
    strata: str | Values = None,
    ties: Literal["efron", "breslow"] = "efron",
    min_events: int = 2,
) -> Cox:
    """Fit Cox's proportional-hazards model to the patients who have every value.

    `time`, `event` (1 or 0) and `strata` name columns of `table`, or hold the values. A text or categorical covariate
    is coded against its first level. Separation, a constant or collinear column, or too few events (under
    `min_events`, or no more than the terms) leave the affected rows of `.terms` NaN, with the reason in `note`.
    """
    if ties not in ("efron", "breslow"):
        raise InputError(f'ties is "{ties}". Use "efron" or "breslow".')
    others = [arrays.times(column(table, time), time if isinstance(time, str) else "time")]
    if strata is not None:
        others.append(arrays.categories(column(table, strata))[0])
    status = arrays.events(column(table, event), event if isinstance(event, str) else "event")
    cases = Cases(table, covariates, status, *others)
    if note := cases.shortage(cases.events, min_events):
        return Cox(cases, Solution.failed(len(cases.names), note))
    sets = RiskSets(cases.others[0], cases.event, None if strata is None else cases.others[1], ties == "efron")
    likelihood = PartialLikelihood(sets, cases.standardised().take(sets.order, axis=1))
    solution = maximise(likelihood, likelihood.x)
    return Cox(cases, solution, None if math.isnan(solution.coef[0]) else likelihood)


def absolute_risk(own: Cox, competing: Cox, table: Table, horizon: float) -> np.ndarray:
    """Each patient's probability of the event by `horizon`, from the cause-specific models of it and of its rival.

    Without tied times this is R's `survfit` of a multi-state Cox model; with them, each hazard is Efron's.
    Past 500 distinct event times, neighbouring ones are merged.
    """
    grid = np.unique(np.concatenate([own.event_times, competing.event_times, [horizon]]))
    grid = grid[grid <= horizon]
    grid = grid[::-1][:: -(-len(grid) // 500)][::-1]
    steps = [np.diff(model.cumulative_hazard(grid), prepend=0) for model in (own, competing)]
    (risk,) = deque(incidence(np.array(steps), [own.relative_risk(table), competing.relative_risk(table)]), 1)
    return risk


def incidence(steps: np.ndarray, relative_risks: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Each patient's probability of the first cause after each step. `steps` has a row of hazards per cause."""
    risk, free = np.zeros(len(relative_risks[0])), np.ones(len(relative_risks[0]))
    for step in steps.T:
        hazard = step @ relative_risks
        leaving = free * -np.expm1(-hazard)
        yield (risk := risk + leaving * step[0] * relative_risks[0] / np.maximum(hazard, 1e-300))
        free = free - leaving
