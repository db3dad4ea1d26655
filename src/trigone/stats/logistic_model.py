"""Logistic regression, as R's `glm(family = binomial)` with Wald intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from trigone.stats import arrays
from trigone.stats.arrays import Values
from trigone.stats.design import Table, column
from trigone.stats.estimate import NAN
from trigone.stats.newton import Likelihood, Solution, maximise
from trigone.stats.regression import Cases, Regression


@dataclass
class Logistic(Regression):
    """A fitted logistic model. An odds ratio above 1 means that higher values go with the event."""

    intercept: float = NAN  # the log odds of the average patient, whose linear predictor is 0
    columns = pd.Index(["term", "coef", "se", "odds_ratio", "low", "high", "p", "note"])

    def risk(self, table: Table) -> np.ndarray:
        """Each patient's probability of the event."""
        return special.expit(self.intercept + self.linear_predictor(table))


def logistic(table: Table, *, event: str | Values, covariates: Sequence[str], min_events: int = 2) -> Logistic:
    """Fit a logistic model. Arguments and "not estimable" are as in `cox`; the rarer outcome counts as the events."""
    status = arrays.events(column(table, event), event if isinstance(event, str) else "event")
    cases = Cases(table, covariates, status)
    others = cases.n - cases.events
    note = cases.shortage(cases.events, min_events) or cases.shortage(others, min_events, "patients without the event")
    if note:
        return Logistic(cases, Solution.failed(len(cases.names), note))
    offset = float(np.log(cases.events / others))  # so that the search starts from the null model
    x = np.vstack([np.ones(cases.n), cases.standardised()])
    fit = maximise(_likelihood(cases.event, offset, x), x)
    slopes = replace(fit, coef=fit.coef[1:], covariance=fit.covariance[1:, 1:], notes=fit.notes[1:])
    return Logistic(cases, replace(slopes, df=max(fit.df - 1, 0)), offset + float(fit.coef[0]))


def _likelihood(event: np.ndarray, offset: float, x: np.ndarray) -> Likelihood:
    sign = np.where(event, 1.0, -1.0)

    def at(coef: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        margin = sign * (offset + coef @ x)
        miss = special.expit(-margin)
        return float(special.log_expit(margin).sum()), x @ (sign * miss), (x * (miss * (1 - miss))) @ x.T

    return at
