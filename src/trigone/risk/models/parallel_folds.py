"""The long fits inside a cross-validation, which many workers can make side by side."""

from collections.abc import Iterator

import pandas as pd

from trigone.risk.folds import splits
from trigone.risk.models.fitting import inner_folds
from trigone.risk.models.spec import ModelSpec


def slow_fits(spec: ModelSpec, folds: pd.DataFrame) -> list[tuple[ModelSpec, list[pd.Series]]]:
    """Each costly recipe with the training parts to which a `Fitter` will fit it, after those that it needs.

    `folds` has a column for each repeat.
    """
    parts = [folds[1], *(folds[repeat][rest] for repeat in folds for _, rest, _ in splits(folds[repeat].to_numpy()))]
    found: dict[str, dict[tuple, pd.Series]] = {}
    for each, inner in (fit for part in parts for fit in _within(spec, part)):
        found.setdefault(each.name, {})[tuple(inner.items())] = inner
    return [(each, list(found[name].values())) for name, each in spec.lineage().items() if name in found]


def _within(spec: ModelSpec, folds: pd.Series) -> Iterator[tuple[ModelSpec, pd.Series]]:
    for each in spec.upstream.values():
        yield from _within(each, folds)
    if inner_folds(folds, spec.outcome, 0) is folds:  # redrawn folds are shared with no other fit, and are left to it
        for name in spec.settings.upstream:
            for _, rest, _ in splits(folds.to_numpy()):
                yield from _within(spec.upstream[name], folds[rest])
    if spec.settings.costly:
        yield spec, folds
