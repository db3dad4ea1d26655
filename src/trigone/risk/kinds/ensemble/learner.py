"""What every learner does. Each takes many settings at once, so that they can share their work."""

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
        """With "balanced", the two outcomes weigh the same in all."""
        if class_weight is None:
            return self.weight
        share = np.average(self.event, weights=self.weight)
        return self.weight / (2 * np.where(self.event, share, 1 - share))


class Learner(ABC):
    @abstractmethod
    def draw(self, random: np.random.Generator, features: int) -> Setting:
        """One random setting."""

    @abstractmethod
    def fit(self, settings: Sequence[Setting], sample: Sample, seed: int) -> Arrays:
        """The fits of all `settings`."""

    @abstractmethod
    def scores(self, settings: Sequence[Setting], arrays: Arrays, x: np.ndarray) -> np.ndarray:
        """A row for each setting and a column for each patient. Higher means that the event is likelier."""

    @abstractmethod
    def importance(self, setting: Setting, arrays: Arrays, features: int) -> np.ndarray:
        """Of each feature, in a fit of one setting. It has a sign only where the model `is_linear`."""

    def is_linear(self, setting: Setting) -> bool:
        return False

    def holds_patients(self, setting: Setting) -> bool:
        """Whether the fit's arrays include patients' values and outcomes."""
        return False


def one_of(random: np.random.Generator, *options: Any) -> Any:
    return options[random.integers(len(options))]


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    """To three digits, so that the value as printed is the value used."""
    return float(f"{math.exp(random.uniform(math.log(low), math.log(high))):.3g}")


def sharing(settings: Sequence[Setting], *keys: str) -> dict[tuple, list[int]]:
    """The places of the settings that agree on `keys`, by those values."""
    groups: dict[tuple, list[int]] = {}
    for place, setting in enumerate(settings):
        groups.setdefault(tuple(setting[key] for key in keys), []).append(place)
    return groups


def prefixed(arrays: Arrays, number: int) -> Arrays:
    """`arrays` under names that let them lie among those of other numbers."""
    return {f"{number}.{name}": values for name, values in arrays.items()}


def within(arrays: Arrays, number: int) -> Arrays:
    """Those that were `prefixed` with `number`."""
    prefix = f"{number}."
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
