"""The outcomes to which a model is fitted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from trigone.core.outcome import Outcome, Survival
from trigone.stats.censoring import Censoring
from trigone.stats.estimate import too_few
from trigone.stats.penalised import Loss, cox_loss, logistic_loss


@dataclass(frozen=True)
class Target:
    """The training patients' outcomes, with one value per patient in each array.

    `time` is in months, or None for a binary endpoint. If `horizon` (in months) is given, the model predicts whether
    the event occurs by then.
    """

    ids: np.ndarray
    event: np.ndarray
    time: np.ndarray | None = None
    competing: np.ndarray | None = None
    horizon: float | None = None

    @classmethod
    def of(cls, outcome: Outcome, patients: pd.Index, horizon: float | None = None) -> Self:
        """Return the outcomes of those `patients` whose outcome is known."""
        ids = patients[patients.isin(outcome.event.index)]
        event = outcome.event.loc[ids].to_numpy(bool)
        if not isinstance(outcome, Survival):
            return cls(ids.to_numpy(), event)
        competing = None if outcome.competing is None else outcome.competing.loc[ids].to_numpy(bool)
        return cls(ids.to_numpy(), event, outcome.time_months.loc[ids].to_numpy(float), competing, horizon)

    def where(self, rows: np.ndarray) -> Self:
        time, competing = (None if values is None else values[rows] for values in (self.time, self.competing))
        return replace(self, ids=self.ids[rows], event=self.event[rows], time=time, competing=competing)

    @property
    def yes_or_no(self) -> bool:
        return self.time is None or self.horizon is not None

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each patient had the event (by the horizon), and each patient's weight.

        A competing event counts as no event. Patients censored by the horizon have weight 0. The others have inverse
        probability of censoring weights, estimated from these patients.
        """
        if self.time is None or self.horizon is None:
            return self.event, np.ones(len(self.ids))
        ended = self.event if self.competing is None else self.event | self.competing
        return self.event & (self.time <= self.horizon), Censoring(self.time, ended).weights(self.horizon)

    def loss(self) -> Loss:
        """Return the loss of a linear predictor: logistic for a binary outcome, and otherwise Cox's."""
        return logistic_loss(*self.labels()) if self.time is None or self.horizon else cox_loss(self.time, self.event)

    def shortage(self, minimum: int) -> str:
        """Return a note if there are too few patients or events to fit a model, and otherwise ""."""
        if not len(self.ids):
            return too_few(0, "patients with the outcome and the inputs")
        event, weight = self.labels()
        counts = {f"events by {self.horizon:g} months" if self.horizon else "events": event.sum()}
        if self.yes_or_no:
            counts["patients known to be without the event"] = (~event & (weight > 0)).sum()
        return next((too_few(int(count), what) for what, count in counts.items() if count < minimum), "")
