"""Who is whose neighbour in one image, by centroids or by a mask.

A graph is a square sparse array whose row i marks the cells that i points to. None has a loop or a repeated edge, and
none depends on the order of the cells.
"""

from typing import TypeAlias

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import Delaunay, KDTree, QhullError

from trigone.core.arrays import Floats, Integers

Graph: TypeAlias = sparse.csr_array


def graph_of(sources: Integers, targets: Integers, cells: int) -> Graph:
    graph = sparse.csr_array((np.ones(len(sources), np.int32), (sources, targets)), shape=(cells, cells))
    graph.data[:] = 1
    return graph


def undirected(graph: Graph) -> Graph:
    """The graph with every reverse edge added."""
    return graph.maximum(graph.T).tocsr()


def without_self(nearest: Integers) -> Integers:
    """Each point's k + 1 nearest, less itself. Among points that coincide it need not come first, or at all."""
    own = nearest == np.arange(len(nearest))[:, None]
    own[~own.any(axis=1), -1] = True
    return nearest[~own].reshape(len(nearest), -1)


def nearest_graph(xy: Floats, k: int, *, reach: float = np.inf) -> Graph:
    """Edges to each cell's `k` nearest, or to all others where there are fewer; but none longer than `reach`."""
    if (k := min(k, len(xy) - 1)) < 1:
        return Graph((len(xy), len(xy)), dtype=np.int32)
    order = np.lexsort(xy.T)  # so that ties fall alike in any order of the cells
    nearest = without_self(KDTree(xy[order]).query(xy[order], k + 1)[1])
    return _within(xy, np.repeat(order, k), order[nearest.ravel()], reach)


def radius_graph(xy: Floats, reach: float) -> Graph:
    """Edges both ways between cells at most `reach` apart."""
    sources, targets = KDTree(xy).query_pairs(reach, output_type="ndarray").T
    return undirected(graph_of(sources, targets, len(xy)))


def delaunay_graph(xy: Floats, *, reach: float = np.inf) -> Graph:
    """The sides of the Delaunay triangles, both ways. Cells on one line are joined in their order along it."""
    order = np.lexsort(xy.T)
    try:
        corners = order[Delaunay(xy[order]).simplices]
        ends = corners.ravel(), np.roll(corners, 1, axis=1).ravel()
    except (QhullError, ValueError):
        ends = order[:-1], order[1:]
    return undirected(_within(xy, *ends, reach))


def _within(xy: Floats, sources: Integers, targets: Integers, reach: float) -> Graph:
    near = np.hypot(*(xy[sources] - xy[targets]).T) <= reach if reach < np.inf else slice(None)
    return graph_of(sources[near], targets[near], len(xy))


def expansion_graph(labels: Integers, reach_px: float) -> Graph:
    """Cells that share a pixel's side once each has taken the background within `reach_px` that is nearest to it.

    Rows follow ascending labels.
    """
    distance, (y, x) = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    grown = np.where(distance <= reach_px, labels[y, x], 0)
    sides = [(grown[:-1], grown[1:]), (grown[:, :-1], grown[:, 1:])]
    pairs = np.hstack([(a[meet], b[meet]) for a, b in sides for meet in [(a != b) & (a > 0) & (b > 0)]])
    found = _labels_in(labels)
    sources, targets = np.searchsorted(found, pairs)
    return undirected(graph_of(sources, targets, len(found)))


def border_distances(labels: Integers, reach_px: float) -> sparse.csr_array:
    """The least distance between two cells' pixel centres, where it is at most `reach_px`. Side by side is 1.

    Rows follow ascending labels.
    """
    rim = (labels > 0) & (ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3))
    found, points = _labels_in(labels), np.argwhere(rim)
    pairs = KDTree(points).query_pairs(reach_px, output_type="ndarray")
    cells = np.searchsorted(found, labels[rim])[pairs]
    apart = cells[:, 0] != cells[:, 1]
    distance = np.hypot(*(points[pairs[apart, 0]] - points[pairs[apart, 1]]).T)
    order = np.argsort(distance)
    edges, first = np.unique(np.sort(cells[apart], axis=1)[order] @ [len(found), 1], return_index=True)
    half = sparse.csr_array((distance[order][first], np.divmod(edges, len(found))), shape=(len(found),) * 2)
    return undirected(half)


def _labels_in(labels: Integers) -> Integers:
    starts = np.diff(labels, prepend=0) != 0  # of runs, which are far fewer than pixels
    return np.setdiff1d(labels[starts], [0])
