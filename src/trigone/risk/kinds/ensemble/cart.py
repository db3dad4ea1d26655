"""Growing classification trees by the Gini index (CART), without the cost per tree that dwarfs a small fit."""

from typing import Any

import numba
import numpy as np

from trigone.risk.models.kind import Arrays

_NODE = np.dtype(
    [(name, np.int64) for name in ("left", "right", "feature", "depth", "start", "size")]
    + [(name, np.float64) for name in ("threshold", "share", "gain")]
)
_BIT = np.zeros(37, np.int64)  # powers of two up to 2³¹ all differ modulo 37
_BIT[2 ** np.arange(32) % 37] = np.arange(32)


class Grower:
    """Each feature is sorted once, for every tree and node."""

    def __init__(self, x: np.ndarray, event: np.ndarray, seed: int) -> None:
        values = np.ascontiguousarray(x.T, np.float32)  # the precision at which `Trees` compares
        order = np.argsort(values, axis=1, kind="stable")
        self.columns = np.take_along_axis(values, order, 1), order, np.argsort(order, axis=1)
        self.event, self.random = event.astype(float), np.random.default_rng(seed)

    def grow(self, weights: np.ndarray, *, tried: int, leaf: int, split: int, depth: int) -> Arrays:
        """A tree for each row of `weights`: the arrays of `Trees`, with each node's `depth`, `size` and Gini `gain`.

        A node of at least `split` patients tries `tried` features, and leaves at least `leaf` patients on each side.
        """
        nodes = np.zeros(2 * np.count_nonzero(weights) // leaf + len(weights), _NODE)
        ends = _grow(nodes, self.columns, self.event, weights.astype(float), tried, leaf, split, depth, self.random)
        arrays = {name: nodes[name][: ends[-1]].copy() for name in _NODE.names or () if name != "start"}
        return arrays | {"roots": ends[:-1], "missing_left": np.zeros(ends[-1], bool)}


@numba.njit(cache=True)
def _grow(
    nodes: np.ndarray,
    columns: tuple,
    event: np.ndarray,
    weights: np.ndarray,
    tried: int,
    leaf: int,
    split: int,
    depth: int,
    random: Any,
) -> np.ndarray:
    """Fill `nodes` level by level, and return where each tree starts, then where the last ends."""
    ends, at, count = np.zeros(len(weights) + 1, np.int64), 0, 0
    features, marks = np.arange(len(columns[0])), np.zeros(len(event) // 32 + 1, np.int64)
    for tree in range(len(weights)):
        weight = weights[tree]
        patients = np.flatnonzero(weight)
        nodes[at].size, count = len(patients), count + 1
        while at < count:
            node, at = nodes[at], at + 1
            own, total, events = patients[node.start : node.start + node.size], 0.0, 0.0
            for patient in own:
                total, events = total + weight[patient], events + weight[patient] * event[patient]
            node.left, node.right, node.feature, node.share = -1, -1, -1, events / total
            if node.depth < depth and node.size >= max(split, 2 * leaf) and 0 < events < total:
                last = _split(node, own, columns, event, weight, total, features, tried, leaf, marks, random)
                if node.feature >= 0:
                    below = _partition(own, columns[2][node.feature], last)
                    node.left, node.right, count = count, count + 1, count + 2
                    left, right = nodes[node.left], nodes[node.right]
                    left.depth, left.start, left.size = node.depth + 1, node.start, below
                    right.depth, right.start, right.size = node.depth + 1, node.start + below, node.size - below
        ends[tree + 1] = count
    return ends


@numba.njit(cache=True, error_model="numpy")
def _split(
    node: Any,
    patients: np.ndarray,
    columns: tuple,
    event: np.ndarray,
    weight: np.ndarray,
    total: float,
    features: np.ndarray,
    tried: int,
    leaf: int,
    marks: np.ndarray,
    random: Any,
) -> int:
    """Give `node` its best split among features drawn at random, and return the highest rank that goes left.

    The patients' ranks are marked as bits and read back, which sorts them in one pass. As in scikit-learn, the draw
    goes on until some feature varies.
    """
    values, order, ranks = columns
    best, last, varied = -1.0, -1, False
    for drawn in range(len(features)):
        if drawn >= tried and varied:
            break
        other = drawn + int(random.random() * (len(features) - drawn))
        feature = features[other]
        features[other], features[drawn] = features[drawn], feature
        for patient in patients:
            marks[ranks[feature, patient] >> 5] |= 1 << (ranks[feature, patient] & 31)
        below, mass, excess, previous = 0, 0.0, 0.0, 0
        for word in range(len(marks)):
            bits, marks[word] = marks[word], 0
            while bits:
                rank, bits = 32 * word + _BIT[(bits & -bits) % 37], bits & (bits - 1)
                if below and values[feature, rank] > values[feature, previous]:
                    varied, gain = True, 2 * total * excess**2 / (mass * (total - mass))
                    if gain > best and leaf <= below <= len(patients) - leaf:
                        best, last, node.feature, node.gain = gain, previous, feature, gain
                        node.threshold = (np.float64(values[feature, previous]) + values[feature, rank]) / 2
                patient = order[feature, rank]
                below, mass, previous = below + 1, mass + weight[patient], rank
                excess += weight[patient] * (event[patient] - node.share)
    return last


@numba.njit(cache=True)
def _partition(patients: np.ndarray, ranks: np.ndarray, last: int) -> int:
    """Move those ranked up to `last` to the front, and count them."""
    below = 0
    for place in range(len(patients)):
        if ranks[patients[place]] <= last:
            patients[place], patients[below] = patients[below], patients[place]
            below += 1
    return below
