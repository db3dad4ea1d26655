"""ComBat's parametric batch correction without covariates (Johnson, Li and Rabinovic 2007)."""

from collections.abc import Sequence

import numpy as np

from trigone.core.arrays import Floats


def combat(batches: Sequence[Floats]) -> list[Floats]:
    """The batches, each genes by samples, adjusted towards a common mean and variance for each gene.

    A gene that is constant within any batch stays as it is, as in the sva package.
    """
    varies = np.all([np.ptp(batch, axis=1) > 0 for batch in batches], axis=0)
    corrected = [batch.astype(float) for batch in batches]
    if varies.sum() < 2:
        return corrected
    parts = [batch[varies] for batch in corrected]
    sizes = [batch.shape[1] for batch in batches]
    mean = np.average([part.mean(axis=1) for part in parts], axis=0, weights=sizes)[:, None]
    spread = np.sqrt(np.average([part.var(axis=1) for part in parts], axis=0, weights=sizes))[:, None]
    for batch, part in zip(corrected, parts, strict=True):
        standard = (part - mean) / spread
        shift, variance = _batch_effects(standard)
        batch[varies] = (standard - shift[:, None]) / np.sqrt(variance)[:, None] * spread + mean
    return corrected


def _batch_effects(standard: Floats) -> tuple[Floats, Floats]:
    """Each gene's additive and multiplicative batch effect, by empirical Bayes with normal and inverse gamma priors."""
    count = standard.shape[1]
    means, variances = standard.mean(axis=1), standard.var(axis=1, ddof=1)
    centre, width = means.mean(), means.var(ddof=1)
    shape = 2 + variances.mean() ** 2 / max(float(variances.var(ddof=1)), 1e-30)
    scale = variances.mean() * (shape - 1)
    variance = variances
    for _ in range(1000):
        shift = (width * count * means + variance * centre) / (width * count + variance)
        squares = (count - 1) * variances + count * (means - shift) ** 2
        before, variance = variance, (squares / 2 + scale) / (count / 2 + shape - 1)
        if np.allclose(before, variance, rtol=1e-10, atol=0):
            break
    return shift, variance
