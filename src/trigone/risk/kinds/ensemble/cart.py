"""Classification trees grown by the Gini index (CART), without the overhead per tree that dominates small fits."""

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
    """Grows trees on one sample. Each feature is sorted once, and that order serves every tree and node."""

    def __init__(self, x: np.ndarray, event: np.ndarray, seed: int) -> None:
        values = np.ascontiguousarray(x.T, np.float32)  # the precision at which `Trees` compares
        order = np.argsort(values, axis=1, kind="stable")
        self.columns = np.take_along_axis(values, order, 1), order, np.argsort(order, axis=1)
        self.event = event.astype(float)
        self.random = np.random.default_rng(seed)

    def grow(self, weights: np.ndarray, *, tried: int, leaf: int, split: int, depth: int) -> Arrays:
        """Grow a tree for each row of `weights`. Return the arrays of `Trees`, plus `depth`, `size` and `gain`.

        A node is split only if it has at least `split` patients and is above `depth`. It tries `tried` features, and
        leaves at least `leaf` patients on each side.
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
    ends = np.zeros(len(weights) + 1, np.int64)
    at = 0
    count = 0
    features = np.arange(len(columns[0]))
    marks = np.zeros(len(event) // 32 + 1, np.int64)
    for tree in range(len(weights)):
        weight = weights[tree]
        patients = np.flatnonzero(weight)
        nodes[at].size = len(patients)
        count += 1
        while at < count:
            node = nodes[at]
            at += 1
            own = patients[node.start : node.start + node.size]
            total = 0.0
            events = 0.0
            for patient in own:
                total, events = total + weight[patient], events + weight[patient] * event[patient]
            node.left = -1
            node.right = -1
            node.feature = -1
            node.share = events / total
            if node.depth < depth and node.size >= max(split, 2 * leaf) and 0 < events < total:
                last = _split(node, own, columns, event, weight, total, features, tried, leaf, marks, random)
                if node.feature >= 0:
                    below = _partition(own, columns[2][node.feature], last)
                    node.left = count
                    node.right = count + 1
                    count += 2
                    left, right = nodes[node.left], nodes[node.right]
                    left.depth = node.depth + 1
                    left.start = node.start
                    left.size = below
                    right.depth = node.depth + 1
                    right.start = node.start + below
                    right.size = node.size - below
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
    """Give `node` its best split among randomly drawn features, and return the highest rank that goes left.

    The patients' ranks are set as bits and then read back, which sorts them in one pass. As in scikit-learn, features
    are drawn until at least one of them varies.
    """
    values, order, ranks = columns
    best = -1.0
    last = -1
    varied = False
    for drawn in range(len(features)):
        if drawn >= tried and varied:
            break
        other = drawn + int(random.random() * (len(features) - drawn))
        feature = features[other]
        features[other] = features[drawn]
        features[drawn] = feature
        for patient in patients:
            marks[ranks[feature, patient] >> 5] |= 1 << (ranks[feature, patient] & 31)
        below, mass, excess, previous = 0, 0.0, 0.0, 0
        for word in range(len(marks)):
            bits = marks[word]
            marks[word] = 0
            while bits:
                rank, bits = 32 * word + _BIT[(bits & -bits) % 37], bits & (bits - 1)
                if below and values[feature, rank] > values[feature, previous]:
                    varied = True
                    gain = 2 * total * excess**2 / (mass * (total - mass))
                    if gain > best and leaf <= below <= len(patients) - leaf:
                        best = gain
                        last = previous
                        node.feature = feature
                        node.gain = gain
                        node.threshold = (np.float64(values[feature, previous]) + values[feature, rank]) / 2
                patient = order[feature, rank]
                below += 1
                mass += weight[patient]
                previous = rank
                excess += weight[patient] * (event[patient] - node.share)
    return last


@numba.njit(cache=True)
def _partition(patients: np.ndarray, ranks: np.ndarray, last: int) -> int:
    """Move the patients whose rank is at most `last` to the front, and return their number."""
    below = 0
    for place in range(len(patients)):
        if ranks[patients[place]] <= last:
            patients[place], patients[below] = patients[below], patients[place]
            below += 1
    return below
