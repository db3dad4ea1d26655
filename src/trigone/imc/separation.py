"""How well clusters are separated, as bluster measures it. `clusters` are numbered from 0, and none is empty."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from trigone.core.arrays import Floats, Integers

_BLOCK = 512


def silhouette(points: Floats, clusters: Integers) -> tuple[Floats, Integers]:
    """Each cell's approximate width, from −1 to 1, and its nearest other cluster. One cluster alone gives NaN.

    The distance to a cluster is the root of the mean square over its cells, so this is not the classical silhouette.
    """
    members = [points[clusters == cluster] for cluster in range(clusters.max() + 1)]
    if len(members) == 1:
        return np.full(len(points), np.nan), clusters
    spread = [each.var(axis=0).sum() for each in members]
    distance = np.sqrt(cdist(points, [each.mean(axis=0) for each in members], "sqeuclidean") + spread)
    rows = np.arange(len(points))
    own = distance[rows, clusters]
    distance[rows, clusters] = np.inf
    other = distance.min(axis=1)
    return (other - own) / np.maximum(np.maximum(own, other), 1e-300), distance.argmin(axis=1)


def purity(points: Floats, clusters: Integers, k: int = 50, *, weighted: bool = True) -> tuple[Floats, Integers]:
    """The proportion of each cell's neighbours that are in its own cluster, and the commonest cluster among them.

    The neighbours are the cells within the median distance to the `k`-th nearest cell. If `weighted`, every cluster has
    the same total weight.
    """

    def distances() -> Iterator[Floats]:
        return (cdist(points[start : start + _BLOCK], points) for start in range(0, len(points), _BLOCK))

    k = min(k, len(points) - 1)
    radius = np.median(np.concatenate([np.partition(block, k, axis=1)[:, k].copy() for block in distances()]))
    members = np.eye(clusters.max() + 1)[clusters]
    weights = np.vstack([(block <= radius) @ members for block in distances()])
    if weighted:
        weights /= np.bincount(clusters)
    return weights[np.arange(len(points)), clusters] / weights.sum(axis=1), weights.argmax(axis=1)
