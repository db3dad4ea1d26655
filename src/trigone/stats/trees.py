"""Fitted decision trees as plain arrays, so that a model is stored without pickles and used without scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.errors import ModelError


@dataclass(frozen=True, eq=False)
class Trees:
    """A binary classifier that averages its trees. Every array except `roots` has one value per node.

    A row goes `left` if its `feature` is at or below `threshold`. A leaf has -1 for both children. `share` is the
    weighted proportion of class 1 among the training rows that reached the node.
    """

    roots: Integers
    left: Integers
    right: Integers
    feature: Integers
    threshold: Floats
    missing_left: Mask
    share: Floats

    @classmethod
    def of(cls, classifier: Any) -> Self:
        """Convert a scikit-learn tree or forest that was fitted to 0 and 1, or to False and True."""
        if not np.isin(classifier.classes_, (0, 1)).all():
            raise ValueError(f"the classes must be 0 and 1, not {classifier.classes_}")
        trees = [each.tree_ for each in getattr(classifier, "estimators_", [classifier])]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(tree, name) for tree in trees])

        def children(name: str) -> Integers:
            return np.where(joined(name) < 0, -1, joined(name) + np.repeat(roots, sizes))

        weights = joined("value")[:, 0]
        proportion = weights[:, classifier.classes_ == 1].sum(1) / weights.sum(1)
        splits = joined("feature"), joined("threshold"), joined("missing_go_to_left").astype(bool)
        return cls(roots, children("children_left"), children("children_right"), *splits, proportion)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays by name, for safetensors and `from_arrays`."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ArrayLike]) -> Self:
        """Load stored trees, checking that every path ends at a leaf. Other keys are ignored."""
        kinds = np.int64, np.int64, np.int64, np.int64, np.float64, np.bool_, np.float64
        try:
            trees = cls(*(np.array(arrays[each.name], kind) for each, kind in zip(fields(cls), kinds, strict=True)))
            if trees._is_valid():
                return trees
        except (KeyError, ValueError, TypeError):
            pass
        raise ModelError("The model's decision trees are damaged. Copy the model again.")

    def probability(self, x: ArrayLike) -> Floats:
        """The probability of class 1 for each row of `x`: scikit-learn's `predict_proba(x)[:, 1]`."""
        rows = np.ascontiguousarray(x, np.float32)  # scikit-learn compares at this precision too
        if rows.ndim != 2 or rows.shape[1] <= self.feature[self.left >= 0].max(initial=-1):
            raise ValueError(f"the trees need more columns than a table of shape {rows.shape} has")
        return _mean_probability(rows, *self.arrays().values())

    def _is_valid(self) -> bool:
        roots, *by_node = self.arrays().values()
        nodes = np.arange(len(self.left))
        if roots.ndim != 1 or not len(roots) or any(each.shape != nodes.shape for each in by_node):
            return False
        children = np.stack([self.left, self.right])
        valid_split = ((children > nodes) & (children < len(nodes))).all(0) & (self.feature >= 0)
        return bool(np.isin(roots, nodes).all() and (valid_split | (self.left < 0)).all())


@numba.njit(cache=True, nogil=True)
def _mean_probability(
    rows: Floats,
    roots: Integers,
    left: Integers,
    right: Integers,
    feature: Integers,
    threshold: Floats,
    missing_left: Mask,
    share: Floats,
) -> Floats:
    total = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while left[node] >= 0:
                value = rows[row, feature[node]]
                goes_left = missing_left[node] if np.isnan(value) else value <= threshold[node]
                node = left[node] if goes_left else right[node]
            total[row] += share[node]
    return total / len(roots)
