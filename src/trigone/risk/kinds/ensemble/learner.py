"""The interface of an ensemble's learners. A learner fits many settings at once, so that they share computation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trigone.risk.models.kind import Arrays

Setting = dict[str, Any]
"""Hyperparameters, under scikit-learn's names and with its meanings."""


@dataclass(frozen=True)
class Sample:
    """Training patients of both outcomes. `x` is standardised and complete, and every weight is positive."""

    x: np.ndarray
    event: np.ndarray
    weight: np.ndarray

    def weights(self, class_weight: str | None) -> np.ndarray:
        """Return the patients' weights. With "balanced", both outcomes have the same total weight."""
        if class_weight is None:
            return self.weight
        prevalence = np.average(self.event, weights=self.weight)
        return self.weight / (2 * np.where(self.event, prevalence, 1 - prevalence))


class Learner(ABC):
    @abstractmethod
    def draw(self, random: np.random.Generator, features: int) -> Setting:
        """Draw one random setting of the hyperparameters."""

    @abstractmethod
    def fit(self, settings: Sequence[Setting], sample: Sample, seed: int) -> Arrays:
        """Fit all `settings`, and return the arrays of all the fits."""

    @abstractmethod
    def scores(self, settings: Sequence[Setting], arrays: Arrays, x: np.ndarray) -> np.ndarray:
        """Return scores with a row per setting and a column per patient. Higher means a more likely event."""

    @abstractmethod
    def importance(self, setting: Setting, arrays: Arrays, features: int) -> np.ndarray:
        """Return each feature's importance in a fit of one setting. It is signed only for a linear model."""

    def is_linear(self, setting: Setting) -> bool:
        return False

    def holds_patients(self, setting: Setting) -> bool:
        """Whether the fit's arrays include patients' values and outcomes."""
        return False


def one_of(random: np.random.Generator, *options: Any) -> Any:
    return options[random.integers(len(options))]


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    """Draw a log-uniform value, rounded to three significant digits so that the printed value is the one used."""
    return float(f"{math.exp(random.uniform(math.log(low), math.log(high))):.3g}")


def sharing(settings: Sequence[Setting], *keys: str) -> dict[tuple, list[int]]:
    """Group the indices of `settings` by their values of `keys`."""
    groups: dict[tuple, list[int]] = {}
    for place, setting in enumerate(settings):
        groups.setdefault(tuple(setting[key] for key in keys), []).append(place)
    return groups


def prefixed(arrays: Arrays, number: int) -> Arrays:
    """Prefix the names of `arrays` with `number`, so that several fits can be stored in one mapping."""
    return {f"{number}.{name}": values for name, values in arrays.items()}


def within(arrays: Arrays, number: int) -> Arrays:
    """Return the arrays that were `prefixed` with `number`, under their original names."""
    prefix = f"{number}."
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
