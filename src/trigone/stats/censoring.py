"""Weighting patients by the inverse of their chance of still being followed."""

import numpy as np

from trigone.stats.curves import tally


class Censoring:
    """The Kaplan-Meier curve G of time to censoring, in which deaths leave first at tied times."""

    def __init__(self, time: np.ndarray, ended: np.ndarray) -> None:
        self.time, self.ended = time, ended
        self.distinct, self.at_risk, leaving, (deaths,) = tally(time, ended)
        self.step = np.searchsorted(self.distinct, time)
        self.censored = leaving - deaths
        staying = 1 - self.censored / np.maximum(self.at_risk - deaths, 1)
        self.followed = np.append(1, np.cumprod(staying))  # G just before each distinct time, and after all

    @property
    def before(self) -> np.ndarray:
        """G just before each patient's own time."""
        return self.followed[self.step]

    def weights(self, horizon: float) -> np.ndarray:
        """1/G for each patient whose state at `horizon` is known, and 0 for those censored by then."""
        known = self.ended | (self.time > horizon)
        return np.divide(1, self.followed[self._reach(horizon)], out=np.zeros(len(known)), where=known)

    def influence(self, terms: np.ndarray, horizon: float) -> np.ndarray:
        """Each patient's influence, through G, on a sum of `terms` that are proportional to `weights(horizon)`."""
        by_reach = np.bincount(self._reach(horizon), terms, len(self.followed))
        later = np.cumsum(by_reach[::-1])[::-1][1:] / self.at_risk  # the terms that a censoring at each time inflates
        compensator = np.cumsum(later * self.censored / self.at_risk)[self.step]
        return np.where(self.ended, 0, later[self.step]) - compensator

    def _reach(self, horizon: float) -> np.ndarray:
        """How many distinct times each patient's weight depends on."""
        return np.minimum(self.step, np.searchsorted(self.distinct, horizon, side="right"))
