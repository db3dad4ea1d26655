"""Whether two cell types are neighbours more or less often than chance, as imcRtools tests it."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import ArrayLike
from scipy import sparse

from trigone.core.arrays import Floats, Integers
from trigone.core.errors import InputError
from trigone.spatial.graphs import Graph, graph_of, nearest_graph

Method = Literal["classic", "histocat", "patch"]
MOST_LABELS = 1000
_TOLERANCE = 1.49e-8  # R's, below which two counts are equal
_BATCH_VALUES = 1 << 18


def interactions(
    xy_um: ArrayLike,
    labels: ArrayLike,
    *,
    k: int = 20,
    permutations: int = 1000,
    seed: int = 0,
    method: Method = "classic",
    patch_size: int = 1,
    graph: Graph | None = None,
) -> pd.DataFrame:
    """One image's ordered pairs of labels, with `from_label`, `to_label`, `count`, `p_greater` and `p_less`.

    Each cell's neighbours are its `k` nearest, unless `graph` gives them. For a pair (A, B), `count` is the mean number
    of B neighbours of an A cell; with "histocat", of an A cell that has any; with "patch", the share of A cells that
    have `patch_size` or more. Labels are shuffled over the cells, and each one-sided p is (1 + the shuffles at least
    as extreme) / (1 + `permutations`). A small `p_greater` means attraction.

    A category that no cell has gives NaN. The result does not depend on the order of the cells or the labels' names.
    """
    xy, kinds = np.asarray(xy_um, float), pd.Categorical(labels)
    xy = xy if xy.size else xy.reshape(0, 2)
    _check(xy, kinds, min(k, permutations, patch_size))
    order, size = np.lexsort((kinds.codes, *xy.T)), len(kinds.categories)
    graph = nearest_graph(xy[order], k) if graph is None else _plain(graph[order][:, order])
    counter = _Counter(graph, codes := kinds.codes[order].astype(np.uint16), size, method, patch_size)
    observed = counter(codes[None])[0]
    greater, less = p_values(observed, map(counter, _shuffles(codes, permutations, seed, size * size)))
    absent = np.bincount(codes, minlength=size) == 0
    table = pd.DataFrame({"count": observed.ravel(), "p_greater": greater.ravel(), "p_less": less.ravel()})
    table.loc[(absent[:, None] | absent).ravel()] = np.nan
    table.insert(0, "to_label", np.tile(kinds.categories, size))
    table.insert(0, "from_label", np.repeat(kinds.categories, size))
    return table


def _check(xy: Floats, kinds: pd.Categorical, least: int) -> None:
    if xy.shape != (len(kinds), 2):
        raise InputError(f"There are {len(kinds):,} labels, and points of shape {xy.shape}. Give x and y for each.")
    if (kinds.codes < 0).any() or not np.isfinite(xy).all():
        raise InputError("A cell has no label or no position. Leave it out, or give it a label such as “other”.")
    if len(kinds.categories) > MOST_LABELS:
        raise InputError(f"There are {len(kinds.categories):,} different labels, and the limit is {MOST_LABELS:,}.")
    if least < 1:
        raise InputError("k, permutations and patch_size must be at least 1.")


def _plain(graph: Graph) -> Graph:
    """Without weights and loops."""
    sources, targets = graph.nonzero()
    return graph_of(sources[sources != targets], targets[sources != targets], graph.shape[0])


def p_values(observed: Floats, batches: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The chances of a count as high and as low, from batches of shuffled counts along their first axis."""
    above, below, total = np.ones(observed.shape), np.ones(observed.shape), 1
    for shuffled in batches:
        above += (shuffled > observed - _TOLERANCE).sum(axis=0)
        below += (shuffled <= observed + _TOLERANCE).sum(axis=0)
        total += len(shuffled)
    return above / total, below / total


def calls(table: pd.DataFrame, level: float = 0.01) -> pd.Series:
    """For each row of `interactions`: 1 for attraction, −1 for avoidance, and 0 unless its p is under `level`."""
    smaller = np.minimum(table["p_greater"], table["p_less"])
    return (np.where(table["p_greater"] < table["p_less"], 1, -1) * (smaller < level)).where(smaller.notna())


def _shuffles(codes: Integers, permutations: int, seed: int, pairs: int) -> Iterator[Integers]:
    random, cells = np.random.default_rng(seed), len(codes)
    batch = max(_BATCH_VALUES // max(cells, pairs, 1), 1)
    for done in range(0, permutations, batch):
        words = random.bit_generator.random_raw((min(batch, permutations - done), -(-cells // 2)))
        yield _shuffled(codes, words.view(np.uint32))


class _Counter:
    """Counts every pair of labels in a batch of labellings (labelling, cell), all with the same cells of each label."""

    def __init__(self, graph: Graph, codes: Integers, size: int, method: Method, patch_size: int) -> None:
        self._size, self._method, self._least = size, method, patch_size if method == "patch" else 1
        self._cells = np.maximum(np.bincount(codes, minlength=size), 1)[:, None]
        mutual = graph.multiply(graph.T).tocsr()  # most edges are, and need counting only once
        parts = graph, sparse.triu(mutual, format="csr"), graph - mutual
        self._all, self._mutual, self._one_way = (
            (part.indptr.astype(np.uint64), part.indices.astype(np.uint32)) for part in parts
        )

    def __call__(self, labellings: Integers) -> Floats:
        if self._method == "patch":
            return _cells_with(*self._all, labellings, self._size, self._least) / self._cells
        mutual = _edges(*self._mutual, labellings, self._size)
        edges = mutual + mutual.transpose(0, 2, 1) + _edges(*self._one_way, labellings, self._size)
        if self._method == "histocat":
            return edges / np.maximum(_cells_with(*self._all, labellings, self._size, 1), 1)
        return edges / self._cells


@njit(cache=True, nogil=True)
def _shuffled(codes: Integers, words: Integers) -> Integers:
    made = np.empty((len(words), len(codes)), codes.dtype)
    for row in range(len(words)):
        labels, word = made[row], words[row]
        for i in range(len(codes)):  # Fisher and Yates, from the inside out
            j = (np.uint64(word[i]) * np.uint64(i + 1)) >> np.uint64(32)
            labels[i] = labels[j]
            labels[j] = codes[i]
    return made


@njit(cache=True, nogil=True)
def _edges(starts: Integers, targets: Integers, labellings: Integers, size: int) -> Integers:
    counts = np.zeros((len(labellings), size, size), np.int64)
    for row in range(len(labellings)):
        labels, count = labellings[row], counts[row]
        for cell in range(len(labels)):
            own = labels[cell]
            for edge in range(starts[cell], starts[cell + 1]):
                count[own, labels[targets[edge]]] += 1
    return counts


@njit(cache=True, nogil=True)
def _cells_with(starts: Integers, targets: Integers, labellings: Integers, size: int, least: int) -> Integers:
    counts, around = np.zeros((len(labellings), size, size), np.int64), np.zeros(size, np.int64)
    for row in range(len(labellings)):
        labels = labellings[row]
        for cell in range(len(labels)):
            for edge in range(starts[cell], starts[cell + 1]):
                around[labels[targets[edge]]] += 1
            for kind in range(size):
                counts[row, labels[cell], kind] += around[kind] >= least
                around[kind] = 0
    return counts
