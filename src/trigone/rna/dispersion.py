"""The Cox-Reid adjusted likelihood of each gene over a grid of dispersions, which is most of edgeR's work.

See McCarthy, Chen and Smyth (2012). Here a block of genes is fitted at once by Newton's method. The fit at each
dispersion starts from an extrapolation of the previous two, so that one or two steps suffice.
"""

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from trigone.core.arrays import Floats

GRID = np.linspace(-10, 10, 21)
_RIDGE = 1e-10  # keeps the information invertible where a mean tends to zero
_TOLERANCE = 3e-3  # of a step in the log mean; the error that it leaves is about its square


def dispersion_at(position: Floats) -> Floats:
    """The dispersion at a place on `GRID`."""
    return 0.1 * 2.0**position


def adjusted_likelihoods(counts: Floats, design: Floats, offset: Floats) -> Floats:
    """Log-likelihoods of genes by `GRID`, up to a constant for each gene. `offset` is each log library size."""
    basis = linalg.orth(design)
    if basis.shape[1] >= len(design):
        return np.zeros((len(counts), len(GRID)))
    model = _Model(basis, offset)
    likelihoods = _gamma_terms(counts)
    weights = before = np.outer(np.log((counts.sum(axis=1) + 0.1) / np.exp(offset).sum()), basis.sum(axis=0))
    for place, dispersion in enumerate(dispersion_at(GRID)):
        start = 2 * weights - before if place > 1 else weights.copy()
        before, weights = weights, model.fit(counts, dispersion, start)
        likelihoods[:, place] += model.likelihood(counts, dispersion, weights)
    return likelihoods


def _gamma_terms(counts: Floats) -> Floats:
    """The terms that involve no mean. Counts repeat, so each distinct one is worked out once."""
    codes, distinct = pd.factorize(counts.ravel())
    size, values = 1 / dispersion_at(GRID), distinct[:, None]
    terms = special.gammaln(values + size) - special.gammaln(size) - values * np.log(size)
    starts = np.arange(0, counts.size + 1, counts.shape[1])
    return sparse.csr_array((np.ones(counts.size), codes, starts), (len(counts), len(distinct))) @ terms


class _Model:
    """Negative binomial regression on an orthonormal `basis`. `weights` has a row for each gene."""

    def __init__(self, basis: Floats, offset: Floats) -> None:
        self.basis, self.offset, self.terms = basis, offset, basis.shape[1]
        self.products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
        self.reach = np.abs(basis).max(axis=0)

    def fit(self, counts: Floats, dispersion: float, weights: Floats) -> Floats:
        active = np.arange(len(counts))
        for iteration in range(40):
            mean = np.exp(weights[active] @ self.basis.T + self.offset)
            shrink = 1 / (1 + dispersion * mean)
            score = ((counts - mean) * shrink) @ self.basis
            curvature = self._information(mean * shrink * shrink * (1 + dispersion * counts))
            step = np.linalg.solve(curvature, score[..., None])[..., 0]
            change = np.abs(step) @ self.reach
            limit = 4 * 0.9**iteration  # it shrinks, so that the steps cannot cycle
            weights[active] += step / np.maximum(change / limit, 1)[:, None]
            unconverged = change > _TOLERANCE
            if not unconverged.any():
                break
            active, counts = active[unconverged], counts[unconverged]
        return weights

    def likelihood(self, counts: Floats, dispersion: float, weights: Floats) -> Floats:
        linear = weights @ self.basis.T
        mean = np.exp(linear + self.offset)
        spread = 1 + dispersion * mean
        fit = np.vecdot(counts, linear) - np.vecdot(counts + 1 / dispersion, np.log(spread))
        return fit - np.linalg.slogdet(self._information(mean / spread))[1] / 2

    def _information(self, precision: Floats) -> Floats:
        return (precision @ self.products).reshape(-1, self.terms, self.terms) + _RIDGE * np.eye(self.terms)
