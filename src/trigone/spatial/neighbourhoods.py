"""What surrounds each cell: its neighbours' markers and types, spatial contexts, and patches, as in imcRtools."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from trigone.core.arrays import Floats, Integers, Mask
from trigone.spatial.graphs import Graph


def neighbour_counts(graph: Graph, codes: Integers, kinds: int) -> Integers:
    """How many of each cell's neighbours have each code, as an array (cell, kind). The cell itself does not count."""
    sources = np.repeat(np.arange(len(codes)), np.diff(graph.indptr))
    return np.bincount(sources * kinds + codes[graph.indices], minlength=len(codes) * kinds).reshape(-1, kinds)


def neighbour_shares(graph: Graph, codes: Integers, kinds: int) -> Floats:
    """`neighbour_counts` as shares. A cell with no neighbour has zeros."""
    return neighbour_counts(graph, codes, kinds) / np.maximum(np.diff(graph.indptr), 1)[:, None]


def neighbour_means(graph: Graph, values: Floats) -> Floats:
    """The mean of `values` (cell, marker) over each cell's neighbours. A cell with no neighbour has NaN."""
    degree = np.diff(graph.indptr)
    return graph @ values / np.where(degree, degree, np.nan)[:, None]


def spatial_contexts(counts: Integers, names: Sequence[str], share: float = 0.9) -> NDArray[np.object_]:
    """Each cell's fewest neighbourhoods that hold `share` of its neighbours, as in "1_10_8"; "" if it has none.

    `counts` is (cell, neighbourhood), and ties go to the earlier column. Counts are compared as whole numbers, so 36 of
    40 reaches 0.9, which a sum of floats may miss.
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
    """Connected groups of the chosen cells, numbered from 1 in the order of their first cell; 0 for every other cell.

    A patch under `least_cells` becomes 0, and leaves its number unused.
    """
    component = connected_components(graph[chosen][:, chosen], directed=False)[1]
    numbers = np.zeros(len(chosen), int)
    numbers[chosen] = np.where(np.bincount(component)[component] >= least_cells, component + 1, 0)
    return numbers
