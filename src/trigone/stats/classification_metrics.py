"""Sensitivity, specificity and related measures of a binary classification."""

from dataclasses import replace

import numpy as np

from trigone.stats.arrays import Values, complete
from trigone.stats.estimate import Estimate, too_few
from trigone.stats.summaries import clopper_pearson


def classification(event: Values, risk: Values, *, threshold: float = 0.5) -> dict[str, Estimate]:
    """Measure how well a risk threshold classifies a binary outcome.

    A patient is classified as positive if `risk` is at or above `threshold`. Patients with a missing value are
    excluded. The confidence intervals assume that the threshold was not chosen in these patients.

    Parameters
    ----------
    event : array-like of shape (n,)
        1 (or True) for the event, and 0 otherwise.
    risk : array-like of shape (n,)
        Risk score on any scale. A higher value means that the event is more likely.
    threshold : float, default 0.5
        Lowest risk that is classified as positive, on the scale of `risk`.

    Returns
    -------
    dict of str to Estimate
        The keys are "sensitivity", "specificity", "ppv" and "npv" (the positive and negative predictive values),
        "accuracy", "f1" and "pr_auc". The last is the average precision, which does not depend on `threshold`. A
        measure whose denominator is 0 is NaN, and so are "f1" and "pr_auc" if there are no events.

    Notes
    -----
    The five proportions have Clopper-Pearson confidence intervals, as in R's `binom.test`. F1 equals 2J/(1 + J), where
    J is the proportion of true positives among the patients who are classified as positive or have the event, so its
    interval is transformed from that of J. The interval of the average precision treats it as a proportion of the
    events (Boyd and others, 2013), and uses the Clopper-Pearson method so that it does not collapse at 1.

    Examples
    --------
    >>> from trigone import stats
    >>> metrics = stats.classification([1, 1, 1, 0, 0], [0.9, 0.6, 0.3, 0.4, 0.1])
    >>> round(metrics["sensitivity"].estimate, 2), metrics["specificity"].estimate
    (0.67, 1.0)
    """
    from sklearn.metrics import average_precision_score

    event, risk = complete(event=event, risk=risk)
    n, events = len(event), int(event.sum())
    metrics = weighted_classification(event, risk >= threshold, np.ones(n))
    if not events:
        return {**metrics, "f1": Estimate(n=n), "pr_auc": Estimate(n=n)}
    area = min(float(average_precision_score(event, risk)), 1.0)
    precision = Estimate(area, *clopper_pearson(area * events, (1 - area) * events), n=n, events=events)
    return metrics | {"f1": replace(metrics["f1"], n=n, events=events), "pr_auc": precision}


def weighted_classification(event: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> dict[str, Estimate]:
    """Return the measures of `classification` except "pr_auc", with intervals at the effective sample size."""
    denominators = {
        "sensitivity": event,
        "specificity": ~event,
        "ppv": positive,
        "npv": ~positive,
        "accuracy": event | ~event,
    }
    metrics = {
        name: _weighted_proportion((positive == event)[rows], weight[rows]) for name, rows in denominators.items()
    }
    jaccard = _weighted_proportion((positive & event)[positive | event], weight[positive | event])
    f1, low, high = (2 * value / (1 + value) for value in (jaccard.estimate, jaccard.low, jaccard.high))
    return metrics | {"f1": replace(jaccard, estimate=f1, low=low, high=high)}


def _weighted_proportion(correct: np.ndarray, weight: np.ndarray) -> Estimate:
    if not weight.any():
        return Estimate(note=too_few(0, "patients"))
    value = float(np.average(correct, weights=weight))
    effective_size = weight.sum() ** 2 / (weight**2).sum()
    interval = clopper_pearson(value * effective_size, (1 - value) * effective_size)
    return Estimate(value, *interval, n=int(np.count_nonzero(weight)), events=int(np.count_nonzero(weight[correct])))
