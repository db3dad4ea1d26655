"""Nearest neighbours. One matrix of distances serves every k."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from trigone.risk.kinds.ensemble.learner import Learner, Sample, Setting, one_of, sharing
from trigone.risk.models.kind import Arrays

_METRICS = {1: "cityblock", 2: "euclidean"}


class Neighbours(Learner):
    """The k-nearest-neighbours learner. All patients tied with the k-th neighbour vote, so order is irrelevant."""

    def draw(self, random: np.random.Generator, features: int) -> Setting:
        count = one_of(random, *range(3, 26))
        weights = one_of(random, "uniform", "distance")
        return {"n_neighbors": count, "weights": weights, "p": one_of(random, *_METRICS)}

    def fit(self, settings: Sequence[Setting], sample: Sample, seed: int) -> Arrays:
        return {"rows": sample.x, "event": sample.event, "weight": sample.weight}

    def scores(self, settings: Sequence[Setting], arrays: Arrays, x: np.ndarray) -> np.ndarray:
        scores = np.empty((len(settings), len(x)))
        for (power,), places in sharing(settings, "p").items():
            distances = cdist(x, arrays["rows"], _METRICS[power])
            ordered = np.sort(distances, axis=1)
            weights = {"uniform": arrays["weight"], "distance": arrays["weight"] / np.maximum(distances, 1e-12)}
            for place in places:
                votes = _near(distances, ordered, settings[place]["n_neighbors"]) * weights[settings[place]["weights"]]
                scores[place] = (votes * arrays["event"]).sum(axis=1) / votes.sum(axis=1)
        return scores

    def importance(self, setting: Setting, arrays: Arrays, features: int) -> np.ndarray:
        """Return the Relief weight of each feature.

        It measures how much more the feature differs between neighbours with different outcomes than between neighbours
        with the same outcome.
        """
        rows, event = arrays["rows"], arrays["event"]
        distances = cdist(rows, rows, _METRICS[setting["p"]])
        near = _near(distances, np.sort(distances, axis=1), setting["n_neighbors"] + 1) & ~np.eye(len(rows), dtype=bool)
        unlike = event[:, None] != event
        misses, hits = (pairs / max(pairs.sum(), 1) for pairs in (near & unlike, near & ~unlike))
        gaps = ((misses[i] - hits[i])[near[i]] @ abs(rows[near[i]] - row) for i, row in enumerate(rows))
        return np.maximum(sum(gaps), 0)

    def holds_patients(self, setting: Setting) -> bool:
        return True


def _near(distances: np.ndarray, ordered: np.ndarray, count: int) -> np.ndarray:
    return distances <= ordered[:, min(count, ordered.shape[1]) - 1, None]
