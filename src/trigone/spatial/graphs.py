"""Neighbour graphs of one image's cells, built from their centroids or from a label mask.

A graph is a square sparse array in which row i marks the neighbours of cell i. No graph has a self-loop or a repeated
edge, and none depends on the order of the cells.
"""

from typing import TypeAlias

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import Delaunay, KDTree, QhullError

from trigone.core.arrays import Floats, Integers

Graph: TypeAlias = sparse.csr_array


def graph_of(sources: Integers, targets: Integers, cells: int) -> Graph:
    """Build a graph from a list of directed edges. A repeated edge counts once.

    Parameters
    ----------
    sources : ndarray of int, of shape (n_edges,)
        The index of the cell at which each edge starts.
    targets : ndarray of int, of shape (n_edges,)
        The index of the cell at which each edge ends.
    cells : int
        The number of cells.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_cells, n_cells)
        The graph, with 1 for each edge.
    """
    graph = sparse.csr_array((np.ones(len(sources), np.int32), (sources, targets)), shape=(cells, cells))
    graph.data[:] = 1
    return graph


def undirected(graph: Graph) -> Graph:
    """Add the reverse of every edge.

    Parameters
    ----------
    graph : scipy.sparse.csr_array of shape (n_cells, n_cells)
        A directed graph.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_cells, n_cells)
        A symmetric graph. Where the two directions differ in weight, both get the larger.
    """
    return graph.maximum(graph.T).tocsr()


def without_self(nearest: Integers) -> Integers:
    """Remove each point from its own list of nearest neighbours.

    Where points coincide, a point may not come first in its list, or may be absent. If it is absent, the last entry is
    removed.

    Parameters
    ----------
    nearest : ndarray of int, of shape (n_points, k + 1)
        The indices of each point's k + 1 nearest points, nearest first.

    Returns
    -------
    ndarray of int, of shape (n_points, k)
        The indices of each point's k nearest other points.
    """
    own = nearest == np.arange(len(nearest))[:, None]
    own[~own.any(axis=1), -1] = True
    return nearest[~own].reshape(len(nearest), -1)


def nearest_graph(xy: Floats, k: int, *, reach: float = np.inf) -> Graph:
    """Join each cell to its `k` nearest neighbours.

    Parameters
    ----------
    xy : ndarray of shape (n_cells, 2)
        Each cell's position, in any unit of length.
    k : int
        The number of neighbours. If there are fewer other cells, all of them are neighbours.
    reach : float, default=inf
        Edges longer than this are dropped. It has the unit of `xy`.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_cells, n_cells)
        A directed graph: row i marks the nearest neighbours of cell i.
    """
    k = min(k, len(xy) - 1)
    if k < 1:
        return Graph((len(xy), len(xy)), dtype=np.int32)
    order = np.lexsort(xy.T)  # so that ties are broken in the same way for any order of the cells
    nearest = without_self(KDTree(xy[order]).query(xy[order], k + 1)[1])
    return _within(xy, np.repeat(order, k), order[nearest.ravel()], reach)


def radius_graph(xy: Floats, reach: float) -> Graph:
    """Join all cells that are at most `reach` apart.

    Parameters
    ----------
    xy : ndarray of shape (n_cells, 2)
        Each cell's position, in any unit of length.
    reach : float
        The radius, in the unit of `xy`.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_cells, n_cells)
        A symmetric graph.
    """
    sources, targets = KDTree(xy).query_pairs(reach, output_type="ndarray").T
    return undirected(graph_of(sources, targets, len(xy)))


def delaunay_graph(xy: Floats, *, reach: float = np.inf) -> Graph:
    """Join cells along the edges of their Delaunay triangulation.

    If all cells lie on one line, they are joined in their order along it.

    Parameters
    ----------
    xy : ndarray of shape (n_cells, 2)
        Each cell's position, in any unit of length.
    reach : float, default=inf
        Edges longer than this are dropped. It has the unit of `xy`.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_cells, n_cells)
        A symmetric graph.
    """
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
    """Join cells that touch after each has been expanded into the background.

    Each background pixel within `reach_px` of a cell goes to the nearest cell. Two cells touch if they share the side
    of a pixel; a corner is not enough.

    Parameters
    ----------
    labels : ndarray of int, of shape (height, width)
        The label mask, with 0 for background. Labels need not be consecutive.
    reach_px : float
        How far cells are expanded, in pixels.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_cells, n_cells)
        A symmetric graph, whose rows follow the labels in ascending order.
    """
    distance, (y, x) = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    grown = np.where(distance <= reach_px, labels[y, x], 0)
    sides = [(grown[:-1], grown[1:]), (grown[:, :-1], grown[:, 1:])]
    touching = []
    for first, second in sides:
        meet = (first != second) & (first > 0) & (second > 0)
        touching.append((first[meet], second[meet]))
    pairs = np.hstack(touching)
    found = _labels_in(labels)
    sources, targets = np.searchsorted(found, pairs)
    return undirected(graph_of(sources, targets, len(found)))


def border_distances(labels: Integers, reach_px: float) -> sparse.csr_array:
    """Measure the distance between the borders of nearby cells.

    It is the least distance between the centres of two cells' pixels, so cells that lie side by side are 1 apart.

    Parameters
    ----------
    labels : ndarray of int, of shape (height, width)
        The label mask, with 0 for background. Labels need not be consecutive.
    reach_px : float
        Only pairs that are at most this far apart, in pixels, get an edge.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_cells, n_cells)
        A symmetric graph whose weights are the distances in pixels. Rows follow the labels in ascending order.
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
    starts = np.diff(labels, prepend=0) != 0  # the starts of runs, which are far fewer than the pixels
    return np.setdiff1d(labels[starts], [0])
