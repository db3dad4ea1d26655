"""The typed sample of development cells by which every patient is typed, one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.progress import Progress, silent
from trigone.imc.louvain import louvain, modularity, shared_neighbour_graph
from trigone.imc.mnn import Projection, correct_onto, fast_mnn, unit_length
from trigone.imc.nearest import nearest
from trigone.imc.settings import ClusterSettings
from trigone.io.imc.arrays import read_arrays, write_arrays

VOTERS, _PROPORTION_STEPS, _FAINT = 15, 50, 0.05
_PAIRED_CELLS = 2000  # of a patient, which is plenty to find its batch effect


def transformed(intensities: pd.DataFrame, markers: Sequence[str], cofactor: float) -> Floats:
    """asinh(intensity / cofactor), with NaN for a marker that was not measured.

    A cell that is faint in every marker gets zeros, or scaling to unit length would make a type of its noise.
    """
    values = np.arcsinh(intensities.reindex(columns=list(markers)).to_numpy(np.float32) / np.float32(cofactor))
    return values * (np.abs(values) >= _FAINT).any(axis=1, keepdims=True)


def _blank(values: Floats) -> Mask:
    return np.count_nonzero(np.nan_to_num(values), axis=1) == 0


def sampled(count: int, most: int, seed: int) -> Integers:
    """At most `most` of `count` rows, in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])


def distinct_sample(values: Floats, most: int, seed: int) -> Integers:
    """`sampled` rows, among which cells with the same proportions of markers count once.

    In sparse or denoised images thousands of cells have only one marker. They would be each other's only neighbours,
    and so a cluster for each patient.
    """
    rows = np.sort(np.unique((unit_length(values) * _PROPORTION_STEPS).round(), axis=0, return_index=True)[1])
    return rows[sampled(len(rows), most, seed)]


@dataclass(frozen=True)
class Reference:
    """It holds cells' values, and nothing that says whose they are or where they lay."""

    markers: tuple[str, ...]
    cofactor: float
    corrects: bool
    projection: Projection
    vectors: Floats
    values: Floats  # (cell, marker), transformed
    scores: Floats  # (cell, axis), corrected
    clusters: Integers

    def type_cells(self, intensities: pd.DataFrame, seed: int) -> Integers:
        """The cluster of each of one patient's cells: the commonest among its nearest reference cells."""
        blank = _blank(values := transformed(intensities, self.markers, self.cofactor))
        scores = self.projection(values := self._completed(values))
        if self.corrects:
            scores = correct_onto(self.scores, self.vectors, scores, distinct_sample(values, _PAIRED_CELLS, seed))
        votes = self.clusters[nearest(self.scores, scores, VOTERS)]
        if len(unstained := self.clusters[_blank(self.values)]):
            votes[blank] = unstained[0]
        return np.stack([(votes == cluster).sum(axis=1) for cluster in range(self.clusters.max() + 1)]).argmax(axis=0)

    def _completed(self, values: Floats) -> Floats:
        """For typing only, a dead marker takes its mean over the reference cells that are nearest in the others."""
        gaps = np.isnan(values)
        for dead in np.unique(gaps[gaps.any(axis=1)], axis=0):
            rows = (gaps == dead).all(axis=1)
            alike = nearest(self.values[:, ~dead], values[rows][:, ~dead], VOTERS)
            values[np.ix_(rows, dead)] = self.values[:, dead][alike].mean(axis=1)
        return values

    def write(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in ("vectors", "values", "scores", "clusters")}
        arrays |= {"centre": self.projection.centre, "rotation": self.projection.rotation}
        write_arrays(path, arrays, markers=self.markers, cofactor=self.cofactor, corrects=self.corrects)

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays, about = read_arrays(path)
        projection = Projection(arrays.pop("centre"), arrays.pop("rotation"))
        return cls(tuple(about["markers"]), about["cofactor"], about["corrects"], projection, **arrays)


def fit_reference(
    patients: Sequence[Floats],
    markers: Sequence[str],
    settings: ClusterSettings,
    *,
    seed: int,
    progress: Progress = silent,
) -> tuple[Reference, Floats, float]:
    """Correct and cluster patients' transformed cells. Also returns each one's lost variance, and the modularity."""
    corrects, values = settings.batch == "patient", np.vstack(patients)
    corrected = fast_mnn(patients if corrects else [values], auto_merge=settings.auto_merge, progress=progress)
    progress("Clustering", 0, 2)
    graph = shared_neighbour_graph(scores := np.vstack(corrected.scores), settings.neighbours)
    progress("Clustering", 1, 2)
    clusters = louvain(graph, resolution=settings.resolution, seed=seed)
    clusters = np.unique(np.where(_blank(values), len(values), clusters), return_inverse=True)[1]  # blank ones go last
    progress("Clustering", 2, 2)
    fitted = corrected.projection, corrected.vectors, values, scores, clusters
    lost = corrected.lost_variance if corrects else np.zeros(len(patients))
    return Reference(tuple(markers), settings.cofactor, corrects, *fitted), lost, modularity(graph, clusters)
