"""The log-rank test, as R's `survdiff`."""

from dataclasses import dataclass

import numpy as np

from trigone.stats.arrays import Values, complete
from trigone.stats.curves import tally
from trigone.stats.estimate import ChiSquare, not_estimable, too_few


@dataclass(frozen=True)
class LogRank(ChiSquare):
    """The test, with each group's events in the order of the groups' levels."""

    observed: tuple[float, ...] = ()
    expected: tuple[float, ...] = ()


def logrank(time: Values, event: Values, group: Values, *, strata: Values = None) -> LogRank:
    """Whether two or more groups differ in survival. With `strata`, patients are compared within their stratum."""
    time, event, group, strata = complete(time=time, event=event, group=group, strata=strata)
    if not event.any():
        return LogRank(note=too_few(0))
    members = group == np.unique(group)[:, None]
    parts = [_sums(time[rows], event[rows], members[:, rows]) for rows in (strata == s for s in np.unique(strata))]
    observed, expected, variance = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    if not (df := int(np.linalg.matrix_rank(variance, tol=1e-9))):
        return LogRank(note=not_estimable("no two groups were at risk together"))
    excess = observed - expected
    statistic = excess @ np.linalg.pinv(variance, rtol=1e-9 / np.trace(variance), hermitian=True) @ excess
    return LogRank(float(statistic), df, observed=tuple(observed.tolist()), expected=tuple(expected.tolist()))


def _sums(time: np.ndarray, event: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Observed and expected events by group, and the hypergeometric covariance."""
    _, at_risk, _, (deaths, *leaving) = tally(time, event, *members)
    share = np.cumsum(np.array(leaving)[:, ::-1], axis=1)[:, ::-1] / at_risk
    weighted = share * (deaths * (at_risk - deaths) / np.maximum(at_risk - 1, 1))
    return (members & event).sum(axis=1), share @ deaths, np.diag(weighted.sum(axis=1)) - weighted @ share.T
