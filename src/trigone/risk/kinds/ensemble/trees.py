"""Decision trees and random forests. One deep fit is pruned to give every shallower or smaller setting."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trigone.risk.kinds.ensemble.cart import Grower
from trigone.risk.kinds.ensemble.learner import Learner, Sample, Setting, one_of, prefixed, sharing, within
from trigone.risk.models.kind import Arrays
from trigone.stats.trees import Trees


class Tree(Learner):
    shared = "min_samples_leaf", "class_weight"  # the hyperparameters that pruning cannot change

    def draw(self, random: np.random.Generator, features: int) -> Setting:
        return {
            "max_depth": one_of(random, *range(1, 7)),
            "min_samples_split": one_of(random, *range(2, 21)),
            "min_samples_leaf": one_of(random, 1, 2, 3, 5, 8, 12),
            "class_weight": one_of(random, None, "balanced"),
        }

    def fit(self, settings: Sequence[Setting], sample: Sample, seed: int) -> Arrays:
        grower = Grower(sample.x, sample.event, seed)
        arrays = Arrays()
        for group, places in enumerate(sharing(settings, *self.shared).values()):
            own = [settings[place] for place in places]
            weights, tried = self._sampling(own, sample, grower.random)
            split = min(each["min_samples_split"] for each in own)
            depth = max(each["max_depth"] for each in own)
            grown = grower.grow(weights, tried=tried, leaf=own[0]["min_samples_leaf"], split=split, depth=depth)
            arrays |= prefixed(grown, group)
        return arrays

    def _sampling(self, settings: list[Setting], sample: Sample, random: np.random.Generator) -> tuple[np.ndarray, int]:
        """Return the patients' weights in each tree, and the number of features that a node tries."""
        return sample.weights(settings[0]["class_weight"])[None], sample.x.shape[1]

    def scores(self, settings: Sequence[Setting], arrays: Arrays, x: np.ndarray) -> np.ndarray:
        scores = np.empty((len(settings), len(x)))
        rows = np.ascontiguousarray(x, np.float32)
        for group, places in enumerate(sharing(settings, *self.shared).values()):
            nodes = within(arrays, group)
            trees = Trees.from_arrays(nodes)
            for place in places:
                setting = settings[place]
                splits = (nodes["depth"] < setting["max_depth"]) & (nodes["size"] >= setting["min_samples_split"])
                roots = trees.roots[: setting.get("n_estimators")]
                scores[place] = replace(trees, roots=roots, left=np.where(splits, trees.left, -1)).probability(rows)
        return scores

    def importance(self, setting: Setting, arrays: Arrays, features: int) -> np.ndarray:
        """Return each feature's proportion of the decrease in Gini impurity, averaged over the trees."""
        nodes = within(arrays, 0)
        splits = np.flatnonzero((nodes["left"] >= 0) & (nodes["gain"] > 0))
        tree = np.searchsorted(nodes["roots"], splits, side="right")
        gain = nodes["gain"][splits]
        importances = np.bincount(nodes["feature"][splits], gain / np.bincount(tree, gain)[tree], features)
        return importances / max(importances.sum(), 1.0)


class Forest(Tree):
    shared = "min_samples_leaf", "max_features"

    def draw(self, random: np.random.Generator, features: int) -> Setting:
        return {
            "n_estimators": one_of(random, 50, 100, 150, 200),
            "max_features": one_of(random, "sqrt", "log2"),
            "max_depth": one_of(random, *range(2, 11)),
            "min_samples_split": one_of(random, *range(2, 11)),
            "min_samples_leaf": one_of(random, 1, 3, 5),
        }

    def _sampling(self, settings: list[Setting], sample: Sample, random: np.random.Generator) -> tuple[np.ndarray, int]:
        patients, features = sample.x.shape
        trees = max(setting["n_estimators"] for setting in settings)
        counts = random.multinomial(patients, sample.weight / sample.weight.sum(), trees)
        tried = math.sqrt(features) if settings[0]["max_features"] == "sqrt" else math.log2(features)
        return counts, max(int(tried), 1)
