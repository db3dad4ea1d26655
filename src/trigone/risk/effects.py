"""The effect of a continuous marker: unadjusted, adjusted, and within subgroups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trigone import stats
from trigone.risk.patients import Patients, estimate_columns, last_ratio
from trigone.stats.estimate import NAN, Estimate
from trigone.stats.out_of_fold import mean_ratio


@dataclass(frozen=True)
class Scale:
    """The change in a marker to which its ratios refer. It ignores outcomes, and is the same in every cohort."""

    per: float
    contrast: str
    upper: float | None = None  # the higher value of a marker that has only two

    @classmethod
    def of(cls, everyone: pd.Series, development: pd.Series) -> "Scale":
        """Use one standard deviation of the development cohort, or the step between a marker's only two values."""
        values = np.unique(everyone.dropna())
        if len(values) == 2:
            return cls(float(values[1] - values[0]), f"{values[1]:g} vs {values[0]:g}", float(values[1]))
        return cls(float(development.std()), "per SD") if development.nunique() > 1 else cls(1.0, "per unit")


def effects(patients: Patients, marker: str, scale: Scale, repeats: Sequence[str] = ()) -> Iterator[dict]:
    """Yield the row of the unadjusted effect and, if there are covariates, the row of the adjusted effect.

    The column `lost` counts the patients with a missing covariate. `farthest_sd` is the distance of the most extreme
    value from the mean, in standard deviations. If `marker` is a risk averaged over repeats of cross-validation,
    `repeats` names the marker of each repeat, and the ratio is the geometric mean of their ratios.
    """
    measured = ~np.isnan(patients.markers[marker])
    values = patients.markers[marker][measured]
    farthest = float(abs(values - values.mean()).max() / values.std()) if len(np.unique(values)) > 2 else NAN
    models: dict[str, tuple[str, ...]] = {"unadjusted": ()}
    if patients.adjust:
        models["adjusted"] = patients.adjust
    for model, covariates in models.items():
        fit = patients.fit(patients.covariates(covariates, marker))
        ratio = _ratio(patients, covariates, repeats, scale) if repeats else last_ratio(fit, scale.per)
        ratio = patients.reported(ratio, "ratio")
        checks = fit.proportional_hazards() if isinstance(fit, stats.Cox) and not ratio.note else {}
        yield {
            "model": model,
            "contrast": scale.contrast,
            "per": scale.per,
            **estimate_columns(ratio, "ratio"),
            "p": ratio.p,
            "fdr": NAN,
            "n": fit.n,
            "events": fit.events,
            "lost": int(measured.sum()) - fit.n,
            "events_lost": int(patients.event[measured].sum()) - fit.events,
            "farthest_sd": farthest,
            "terms": len(fit.coef),
            "proportional_p": checks[fit.variables[-1].name].p if checks else NAN,
            "note": ratio.note,
        }


def _ratio(patients: Patients, covariates: Sequence[str], markers: Sequence[str], scale: Scale) -> Estimate:
    """Return the ratio of one marker, or the geometric mean ratio of the markers of several repeats."""
    ratios = [last_ratio(patients.fit(patients.covariates(covariates, name)), scale.per) for name in markers]
    return mean_ratio(ratios) if len(ratios) > 1 else ratios[0]


Subgroups = Mapping[str, Mapping[str, Patients]]


def subgroups_of(patients: Patients, names: tuple[str, ...], development: Patients) -> Subgroups:
    """Return the patients at each level of each variable. Numbers are split at the development median."""
    subgroups = {}
    for name in names:
        levels = _levels(patients.clinical[name], development.clinical[name])
        subgroups[name] = {level: patients.where(rows) for level, rows in levels.items() if rows.any()}
    return subgroups


def _levels(values: np.ndarray | pd.Categorical, development: np.ndarray) -> dict[str, np.ndarray]:
    if isinstance(values, pd.Categorical):
        return {str(level): values.codes == code for code, level in enumerate(values.categories)}
    middle = median_split(development)
    return {f"< {middle:g}": values < middle, f"≥ {middle:g}": values >= middle}


def median_split(values: np.ndarray) -> float:
    """Return the median, or the next higher value if no value is below the median."""
    middle = stats.median(values).estimate
    if (values < middle).any() or not (values > middle).any():
        return middle
    return float(values[values > middle].min())


def subgroup_effects(subgroups: Subgroups, marker: str, scale: Scale, repeats: Sequence[str] = ()) -> Iterator[dict]:
    """Yield the unadjusted effect at each level of each variable, with the p-value for interaction."""
    for variable, levels in subgroups.items():
        ratios = [_ratio(part, (), repeats or [marker], scale) for part in levels.values()]
        interaction = stats.heterogeneity(ratios).p  # the dependence between folds cancels in a contrast of levels
        for (level, part), found in zip(levels.items(), ratios, strict=True):
            ratio = part.reported(found, "ratio")
            row = {"variable": variable, "level": level, "contrast": scale.contrast, **estimate_columns(ratio, "ratio")}
            counts = {"n": ratio.n, "events": ratio.events}
            yield {**row, "p": ratio.p, **counts, "interaction_p": interaction, "note": ratio.note}


def terms(fit: stats.Cox | stats.Logistic, scale: Scale | None = None) -> Iterator[dict]:
    """Yield a row for each term of a model.

    `coef` is per unit of the term, centred at `centre`. If `scale` is given, the ratio of the last term is on that
    scale.
    """
    tests = fit.proportional_hazards() if isinstance(fit, stats.Cox) else {}
    model_terms = [(variable, level) for variable in fit.variables for level in variable.levels[1:] or [None]]
    for i, (variable, level) in enumerate(model_terms):
        term_scale = scale if scale and i == len(model_terms) - 1 else Scale(1.0, "per unit")
        ratio = fit.ratio(i, term_scale.per)
        yield {
            "variable": variable.name,
            "contrast": term_scale.contrast if level is None else f"{level} vs {variable.levels[0]}",
            **estimate_columns(ratio, "ratio"),
            "p": ratio.p,
            "n": fit.n,
            "events": fit.events,
            "coef": NAN if ratio.note else fit.coef[i],
            "centre": fit.cases.centre[i],
            "proportional_p": tests[variable.name].p if tests else NAN,
            "note": ratio.note,
        }
