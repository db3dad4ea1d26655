"""Batch correction by mutual nearest neighbours, as batchelor's fastMNN does it (Haghverdi et al. 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from trigone.core.arrays import Floats, Integers
from trigone.core.progress import Progress, silent
from trigone.imc.nearest import nearest

NEIGHBOURS = 20
MOST_DIMENSIONS = 50
_BANDWIDTH = 3
_CHUNK = 4096


@dataclass(frozen=True)
class Projection:
    centre: Floats
    rotation: Floats  # (marker, axis)

    def __call__(self, values: Floats) -> Floats:
        return (unit_length(values) - self.centre) @ self.rotation


@dataclass(frozen=True)
class Merge:
    left: tuple[int, ...]  # batches
    right: tuple[int, ...]
    pairs: int
    batch_size: float  # how much of the pairs' differences is one shared shift, from 0 to 1
    lost_variance: Floats  # the proportion of each batch's variance that the merge removed


@dataclass(frozen=True)
class Corrected:
    """Batch-corrected scores. They serve only for clustering and UMAP, and do not measure expression."""

    scores: list[Floats]  # by batch
    projection: Projection
    vectors: Floats  # the directions of the batch effects, in the order in which they were removed
    merges: list[Merge]

    @property
    def lost_variance(self) -> Floats:
        """The proportion of each batch's variance that all merges together removed."""
        return 1 - np.prod([np.ones(len(self.scores)), *(1 - merge.lost_variance for merge in self.merges)], axis=0)


@dataclass(frozen=True, eq=False)
class _Group:
    batches: tuple[int, ...]
    scores: Floats
    vectors: tuple[Floats, ...] = ()


def fast_mnn(batches: Sequence[Floats], *, auto_merge: bool = False, progress: Progress = silent) -> Corrected:
    """Merge batches (cell, marker) in their order, or with `auto_merge` those with the most mutual pairs first."""
    projection = _principal_axes(batches)
    groups = [_Group((place,), projection(batch)) for place, batch in enumerate(batches)]
    sizes = np.array([len(batch) for batch in batches])
    merges: list[Merge] = []
    counted: dict[tuple[tuple[int, ...], ...], int] = {}

    def count_pairs(couple: tuple[_Group, _Group]) -> int:
        key = tuple(group.batches for group in couple)
        if key not in counted:
            counted[key] = len(_mutual_pairs(*_aligned(*couple))[0])
            progress("Correcting batches", len(merges) + 0.5, len(batches))
        return counted[key]

    while len(groups) > 1:
        couples = (couple[::-1] for couple in combinations(groups, 2))
        left, right = max(couples, key=count_pairs) if auto_merge else groups[:2]
        merged, merge = _merge(left, right, sizes)
        rest = [group for group in groups if group not in (left, right)]
        groups = [*rest, merged] if auto_merge else [merged, *rest]
        merges.append(merge)
        progress("Correcting batches", len(merges), len(batches) - 1)
    whole = groups[0]
    parts = _by_batch(whole, whole.scores, sizes)
    vectors = np.reshape(whole.vectors, (-1, whole.scores.shape[1]))
    return Corrected([parts[place] for place in range(len(batches))], projection, vectors, merges)


def correct_onto(reference: Floats, vectors: Floats, scores: Floats, paired: Integers) -> Floats:
    """Correct a new batch's `scores` onto a fixed `reference`. Mutual pairs are sought only among the rows `paired`."""
    scores = _flattened(scores, vectors)
    anchors, shifts = _shifts(reference, scores[paired], _mutual_pairs(reference, scores[paired]))
    return scores + _smoothed(scores[paired][anchors], shifts, scores)


def unit_length(values: Floats) -> Floats:
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-8)


def _principal_axes(batches: Sequence[Floats]) -> Projection:
    """Principal components in which every batch has the same weight, whatever its size."""
    scaled = [unit_length(batch) for batch in batches]
    centre = np.mean([batch.mean(axis=0, dtype=float) for batch in scaled], axis=0)
    spread = np.sum([(batch - centre).T @ (batch - centre) / len(batch) for batch in scaled], axis=0)
    rotation = np.linalg.eigh(spread)[1][:, ::-1][:, :MOST_DIMENSIONS]
    return Projection(centre.astype(scaled[0].dtype), rotation.astype(scaled[0].dtype))


def _merge(left: _Group, right: _Group, sizes: Integers) -> tuple[_Group, Merge]:
    fixed, moving = _aligned(left, right)
    pairs = _mutual_pairs(fixed, moving)
    shifts = _shifts(fixed, moving, pairs)[1]
    vector = shifts.mean(axis=0)
    size = np.linalg.norm(vector) / max(np.sqrt((shifts**2).sum(axis=1).mean()), 1e-300)
    fixed, moving = _flattened(fixed, [vector]), _flattened(moving, [vector])
    before = _variances(left, left.scores, sizes) + _variances(right, right.scores, sizes)
    after = _variances(left, fixed, sizes) + _variances(right, moving, sizes)
    lost = 1 - np.divide(after, before, out=np.ones(len(sizes)), where=before > 0)
    anchors, shifts = _shifts(fixed, moving, pairs)
    scores = np.vstack([fixed, moving + _smoothed(moving[anchors], shifts, moving)])
    merged = _Group(left.batches + right.batches, scores, (*left.vectors, *right.vectors, vector))
    return merged, Merge(left.batches, right.batches, len(pairs[0]), float(size), lost)


def _by_batch(group: _Group, scores: Floats, sizes: Integers) -> dict[int, Floats]:
    return dict(zip(group.batches, np.split(scores, sizes[list(group.batches)].cumsum()[:-1]), strict=True))


def _variances(group: _Group, scores: Floats, sizes: Integers) -> Floats:
    """Each batch's variance, summed over the axes. It is 0 for batches outside the group."""
    parts = _by_batch(group, scores, sizes)
    return np.array([parts[batch].var(axis=0).sum() if batch in parts else 0 for batch in range(len(sizes))], float)


def _aligned(left: _Group, right: _Group) -> tuple[Floats, Floats]:
    return _flattened(left.scores, right.vectors), _flattened(right.scores, left.vectors)


def _flattened(scores: Floats, vectors: Sequence[Floats] | Floats) -> Floats:
    """`scores` with their variation along each of `vectors` removed in turn."""
    if not len(vectors):
        return scores
    squash = np.eye(scores.shape[1], dtype=scores.dtype)
    for unit in unit_length(np.asarray(vectors)):
        squash -= np.outer(squash @ unit, unit)
    centre = scores.mean(axis=0, dtype=float).astype(scores.dtype)
    return (scores - centre) @ squash + centre


def _mutual_pairs(left: Floats, right: Floats) -> tuple[Integers, Integers]:
    """The rows of `left` and of `right` that are mutual nearest neighbours, sorted by the row of `right`."""
    partners = nearest(left, right, NEIGHBOURS)
    sought, place = np.unique(partners, return_inverse=True)
    theirs = nearest(right, left[sought], NEIGHBOURS)[place.reshape(partners.shape)]
    rows, ranks = np.nonzero((theirs == np.arange(len(right))[:, None, None]).any(axis=2))
    return partners[rows, ranks], rows


def _shifts(left: Floats, right: Floats, pairs: tuple[Integers, Integers]) -> tuple[Integers, Floats]:
    """The rows of `right` that have a pair, and the vector from each to the mean of its partners."""
    anchors, starts, counts = np.unique(pairs[1], return_index=True, return_counts=True)
    return anchors, np.add.reduceat(left[pairs[0]], starts) / counts[:, None].astype(left.dtype) - right[anchors]


def _smoothed(anchors: Floats, shifts: Floats, scores: Floats) -> Floats:
    """For each cell, the tricube-weighted mean of its nearest anchors' shifts."""
    near, moves = nearest(anchors, scores, NEIGHBOURS), np.empty_like(scores)
    for start in range(0, len(scores), _CHUNK):
        rows = slice(start, start + _CHUNK)
        distance = np.linalg.norm(anchors[near[rows]] - scores[rows, None], axis=2)
        width = np.maximum(_BANDWIDTH * distance[:, [(near.shape[1] - 1) // 2]], 1e-8)
        weights = (1 - np.minimum(distance / width, 1) ** 3) ** 3
        moves[rows] = np.einsum("ck,ckd->cd", weights / weights.sum(axis=1, keepdims=True), shifts[near[rows]])
    return moves
