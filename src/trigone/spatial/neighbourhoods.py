"""Summaries of each cell's neighbours, as in imcRtools: their markers and types, spatial contexts, and patches."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from trigone.core.arrays import Floats, Integers, Mask
from trigone.spatial.graphs import Graph


def neighbour_counts(graph: Graph, codes: Integers, kinds: int) -> Integers:
    """Count each cell's neighbours of each type. The cell itself is not counted.

    Parameters
    ----------
    graph : scipy.sparse.csr_array of shape (n_cells, n_cells)
        A neighbour graph from `trigone.spatial.graphs`.
    codes : ndarray of int, of shape (n_cells,)
        Each cell's type, from 0 to `kinds` - 1.
    kinds : int
        The number of types.

    Returns
    -------
    ndarray of int, of shape (n_cells, kinds)
        The counts.
    """
    sources = np.repeat(np.arange(len(codes)), np.diff(graph.indptr))
    return np.bincount(sources * kinds + codes[graph.indices], minlength=len(codes) * kinds).reshape(-1, kinds)


def neighbour_shares(graph: Graph, codes: Integers, kinds: int) -> Floats:
    """Compute the proportion of each type among each cell's neighbours.

    Parameters
    ----------
    graph : scipy.sparse.csr_array of shape (n_cells, n_cells)
        A neighbour graph from `trigone.spatial.graphs`.
    codes : ndarray of int, of shape (n_cells,)
        Each cell's type, from 0 to `kinds` - 1.
    kinds : int
        The number of types.

    Returns
    -------
    ndarray of shape (n_cells, kinds)
        The proportions. A cell with no neighbour has zeros.
    """
    return neighbour_counts(graph, codes, kinds) / np.maximum(np.diff(graph.indptr), 1)[:, None]


def neighbour_means(graph: Graph, values: Floats) -> Floats:
    """Average values, such as marker intensities, over each cell's neighbours.

    Parameters
    ----------
    graph : scipy.sparse.csr_array of shape (n_cells, n_cells)
        A neighbour graph from `trigone.spatial.graphs`, with a weight of 1 on every edge.
    values : ndarray of shape (n_cells, n_markers)
        Each cell's own values.

    Returns
    -------
    ndarray of shape (n_cells, n_markers)
        The means. A cell with no neighbour has NaN.
    """
    degree = np.diff(graph.indptr)
    return graph @ values / np.where(degree, degree, np.nan)[:, None]


def spatial_contexts(counts: Integers, names: Sequence[str], share: float = 0.9) -> NDArray[np.object_]:
    """Find each cell's spatial context: the fewest neighbourhoods that hold a given proportion of its neighbours.

    Ties go to the earlier column. Counts are compared as integers, so 36 of 40 reaches 0.9, which a sum of floats may
    miss.

    Parameters
    ----------
    counts : ndarray of int, of shape (n_cells, n_neighbourhoods)
        How many of each cell's neighbours lie in each neighbourhood, as from `neighbour_counts`.
    names : sequence of str
        The name of each neighbourhood.
    share : float, default=0.9
        The proportion of a cell's neighbours that its context must hold.

    Returns
    -------
    ndarray of str, of shape (n_cells,)
        The names in each cell's context, sorted as text and joined by "_", as in "1_10_8". A cell with no neighbour has
        "".

    Examples
    --------
    >>> import numpy as np
    >>> from trigone.spatial.neighbourhoods import spatial_contexts
    >>> spatial_contexts(np.array([[36, 4, 0], [20, 2, 18]]), ["1", "2", "3"]).tolist()
    ['1', '1_3']
    """
    order = np.argsort(-counts, axis=1, kind="stable")
    ranked = np.take_along_axis(counts, order, axis=1)
    needed = Fraction(share).limit_denominator(1_000_000)
    before = ranked.cumsum(axis=1) - ranked
    taken = np.zeros(counts.shape, bool)
    np.put_along_axis(taken, order, before * needed.denominator < counts.sum(axis=1)[:, None] * needed.numerator, 1)
    distinct, kind = np.unique(taken, axis=0, return_inverse=True)
    joined = ["_".join(sorted(compress(names, row))) for row in distinct]
    return np.array(joined, object)[kind.ravel()]


def patches(graph: Graph, chosen: Mask, least_cells: int = 1) -> Integers:
    """Find connected groups (patches) of the chosen cells.

    Parameters
    ----------
    graph : scipy.sparse.csr_array of shape (n_cells, n_cells)
        A neighbour graph from `trigone.spatial.graphs`. The direction of its edges is ignored.
    chosen : ndarray of bool, of shape (n_cells,)
        The cells that may belong to a patch, such as the tumour cells.
    least_cells : int, default=1
        Patches with fewer cells are dropped, and their numbers stay unused.

    Returns
    -------
    ndarray of int, of shape (n_cells,)
        Each cell's patch, or 0 for none. Patches are numbered from 1 in the order of their first cell.
    """
    component = connected_components(graph[chosen][:, chosen], directed=False)[1]
    numbers = np.zeros(len(chosen), int)
    numbers[chosen] = np.where(np.bincount(component)[component] >= least_cells, component + 1, 0)
    return numbers
