"""How often calling a patient positive or negative is right."""

from dataclasses import replace

import numpy as np

from trigone.stats.arrays import Values, complete
from trigone.stats.estimate import Estimate, too_few
from trigone.stats.summaries import clopper_pearson


def classification(event: Values, risk: Values, *, threshold: float = 0.5) -> dict[str, Estimate]:
    """How well "`risk` at or above `threshold`" calls a yes/no outcome.

    Gives `sensitivity`, `specificity`, `ppv`, `npv` and `accuracy` with Clopper-Pearson intervals, `f1`, and
    `pr_auc` (average precision, which needs no threshold). F1 is 2J/(1 + J), where J is the share of true positives
    among patients called or with the event, so it has J's interval. That of `pr_auc` takes it as a proportion of the
    events (Boyd and others, 2013), by Clopper and Pearson's method, so that it does not collapse at 1.
    """
    from sklearn.metrics import average_precision_score

    event, risk = complete(event=event, risk=risk)
    n, events = len(event), int(event.sum())
    shares = weighted_calls(event, risk >= threshold, np.ones(n))
    if not events:
        return {**shares, "f1": Estimate(n=n), "pr_auc": Estimate(n=n)}
    area = min(float(average_precision_score(event, risk)), 1.0)
    precision = Estimate(area, *clopper_pearson(area * events, (1 - area) * events), n=n, events=events)
    return shares | {"f1": replace(shares["f1"], n=n, events=events), "pr_auc": precision}


def weighted_calls(event: np.ndarray, called: np.ndarray, weight: np.ndarray) -> dict[str, Estimate]:
    """All of `classification` but `pr_auc`, with intervals at the weights' effective sample size."""
    among = {"sensitivity": event, "specificity": ~event, "ppv": called, "npv": ~called, "accuracy": event | ~event}
    found = {name: _share((called == event)[rows], weight[rows]) for name, rows in among.items()}
    overlap = _share((called & event)[called | event], weight[called | event])
    f1, low, high = (2 * share / (1 + share) for share in (overlap.estimate, overlap.low, overlap.high))
    return found | {"f1": replace(overlap, estimate=f1, low=low, high=high)}


def _share(right: np.ndarray, weight: np.ndarray) -> Estimate:
    if not weight.any():
        return Estimate(note=too_few(0, "patients"))
    share, size = float(np.average(right, weights=weight)), weight.sum() ** 2 / (weight**2).sum()
    limits = clopper_pearson(share * size, (1 - share) * size)
    return Estimate(share, *limits, n=int(np.count_nonzero(weight)), events=int(np.count_nonzero(weight[right])))
