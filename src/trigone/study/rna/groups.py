"""The low and high groups whose gene expression a study compares."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.outcome import Label
from trigone.pipeline.keys import fingerprint
from trigone.rna.comparison import Comparison
from trigone.stats.estimate import not_estimable
from trigone.study.settings import StudySettings

Grouped = tuple[Comparison, pd.Series]


def groups_of(
    names: Sequence[str],
    settings: StudySettings,
    cohort: Cohort,
    biomarkers: pd.DataFrame,
    models: Mapping[str, pd.Series],
    endpoint: str | None,
) -> list[Grouped]:
    """For each name of a model or biomarker, its description and the "low" or "high" of each patient who has one."""
    found = []
    for name, slug in zip(names, _slugs(names), strict=True):
        if name in settings.models:
            members = models.get(name, pd.Series(dtype=object)).dropna()
            note = not_estimable("the model gave no groups") if members.empty else ""
            definition = (
                f"The groups are low and high risk by the model “{name}” of {settings.models[name].endpoint}. In the "
                "development cohort they are out of fold."
            )
        else:
            members, definition, note = _by_cutoff(biomarkers[name].astype(float), settings, cohort, endpoint)
        found.append((Comparison(name, slug, "" if note else definition, note), members.astype(object).sort_index()))
    return found


def _by_cutoff(
    values: pd.Series, settings: StudySettings, cohort: Cohort, endpoint: str | None
) -> tuple[pd.Series, str, str]:
    """The report's own cut-off. A study without endpoints has none, so the development median stands in."""
    from trigone.risk.effects import Scale
    from trigone.risk.groups import choose_cutoff
    from trigone.risk.patients import by_cohort

    values, analysis, member = values.reindex(cohort.membership.index), settings.analysis, cohort.membership
    if endpoint is None:
        analysis = analysis.model_copy(update={"cutoff": "median"})
    outcome = cohort.outcomes[endpoint] if endpoint else Label(pd.Series(False, member.index))
    development = by_cohort(cohort, outcome, values.to_frame(), analysis)[0]
    cutoff = choose_cutoff(development, values.name, Scale.of(values, values[member == cohort.development]), analysis)
    members = (values.dropna() >= cutoff.threshold).map({False: "low", True: "high"})
    whose = f"the cut-off that this report uses for {endpoint}" if endpoint else "its cut-off"
    threshold = f"{cutoff.threshold:.4g}".replace("-", "−")
    definition = f"High is {values.name} at or above {threshold}, {whose} ({cutoff.method})."
    return members.iloc[:0] if cutoff.note else members, definition, cutoff.note


def _slugs(names: Sequence[str]) -> list[str]:
    """Names for files. Those that would be alike, such as of "CD8+" and "CD8-", get a digest."""
    plain = [re.sub(r"[^a-z0-9]+", "_", name.lower())[:40].strip("_") for name in names]
    return [
        slug if slug and plain.count(slug) == 1 else f"{slug}_{fingerprint(name)[:6]}"
        for name, slug in zip(names, plain, strict=True)
    ]
