"""Confidence intervals and p-values for statistics of out-of-fold predictions.

The usual variance treats the fitted models as fixed. However, each of two patients in different folds helped to fit the
model that scores the other. Any chance similarity between them therefore counts twice, whereas the usual variance
counts it once. If there is no signal, this doubles the variance. The variance stays nearly double for a weak or
unstable model, which one cohort cannot distinguish from a stable one, so Trigone always doubles it. `docs/models.md`
gives the coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import special

from trigone.stats.estimate import Estimate, normal_p, wald

WIDENING = math.sqrt(2)
Measure = Literal["proportion", "difference", "ratio"]


def widened(result: Estimate, measure: Measure) -> Estimate:
    """Return `result` with twice its variance. A proportion stays in [0, 1], and a ratio widens on the log scale."""
    bounds = np.array([result.low, result.high])
    if measure == "ratio":
        with np.errstate(all="ignore"):  # a bound may be 0 or infinite
            bounds = result.estimate * (bounds / result.estimate) ** WIDENING
    else:
        bounds = result.estimate + WIDENING * (bounds - result.estimate)
    low, high = (bounds.clip(0, 1) if measure == "proportion" else bounds).tolist()
    p = normal_p(float(special.ndtri(result.p / 2)) / WIDENING)
    return replace(result, low=low, high=high, se=WIDENING * result.se, p=p, influence=None)


def mean_ratio(repeats: Sequence[Estimate]) -> Estimate:
    """Return the geometric mean of the ratios from the repeats of a cross-validation.

    Its variance is the mean of the repeats' variances, because all repeats use the same patients. A ratio fitted to
    each patient's mean risk would be biased. If there is no signal, averaging over repeats leaves only the effect of
    holding the patient out, which is negatively correlated with that patient's outcome.
    """
    if failed := [ratio for ratio in repeats if ratio.note]:
        return failed[0]
    log, variance = np.mean([(np.log(ratio.estimate), ratio.se**2) for ratio in repeats], axis=0).tolist()
    se = math.sqrt(variance)
    value, low, high, p = wald(log, se)
    return replace(repeats[0], estimate=value, low=low, high=high, se=se, p=p)
