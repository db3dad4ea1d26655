"""Assignment of patients to cohorts, by a column of the table, by a random split, or by both."""

from pathlib import Path

import pandas as pd

from trigone.cohort.findings import Findings
from trigone.cohort.matching import key
from trigone.cohort.settings import ClinicalSettings
from trigone.cohort.split import DEVELOPMENT, Draw, describe_splits, extend_splits, write_splits
from trigone.cohort.table import PatientTable
from trigone.core.outcome import Outcome
from trigone.core.text import quoted


def read_membership(table: PatientTable, settings: ClinicalSettings, column: pd.Series | None) -> tuple[pd.Series, str]:
    """The cohort of each row that has one, before any split, and the name of the development cohort."""
    if column is None or column.isna().all():
        return pd.Series(DEVELOPMENT, table.cells.index, object), DEVELOPMENT
    table.findings.exclude(table.patients[column.isna()], "all", f'no cohort in "{settings.cohort}"')
    cohorts = list(column.cat.categories)
    development = next((name for name in cohorts if key(name) == key(str(settings.development))), "")
    if not development:
        table.findings.problems.append(
            f'{table.source}: no patient has "{settings.development}" in "{column.name}". '
            f"Set development in [clinical] to {quoted(cohorts, last='or')}."
        )
    if others := [name for name in cohorts if name != development]:
        table.findings.methods.append(
            f'Cohorts were defined by "{settings.cohort}": "{development}" for development, '
            f"and {quoted(others, most=50)} for validation only."
        )
    return column.dropna().astype(object), development


def stratify(
    variables: pd.DataFrame, outcomes: dict[str, Outcome], proportion: float, seed: int
) -> tuple[pd.Series, Draw]:
    """Return each patient's stratum (the first endpoint's status and `variables`), and the split's settings."""
    parts = {f'"{name}"': column.astype(object) for name, column in variables.items()}
    if outcomes:
        name, outcome = next(iter(outcomes.items()))
        parts = {f"the event of {name}": outcome.event.astype(object).reindex(variables.index)} | parts
    labels = zip(*(part.tolist() for part in parts.values()), strict=True)
    strata = ["\t".join(map(str, row)) for row in labels] if parts else ""
    return pd.Series(strata, variables.index, object), Draw(proportion, seed, tuple(parts))


def split_development(
    membership: pd.Series,
    development: str,
    strata: pd.Series,
    draw: Draw,
    recorded: pd.DataFrame,
    findings: Findings,
    *,
    save_to: Path | None,
) -> tuple[pd.Series, str]:
    """Split the development cohort in two. Return the new membership and the development cohort's name."""
    inside = membership.index[membership == development]
    splits = extend_splits(recorded, strata[inside], draw)
    whole = development == DEVELOPMENT and len(inside) == len(membership)
    describe_splits(splits.loc[inside], draw, "Patients" if whole else f'Patients of "{development}"', findings)
    findings.raise_if_problems()
    if save_to:
        write_splits(save_to, splits)

    def name(part: str) -> str:
        return part if whole else f"{development} ({part})"

    parts = splits.loc[inside, "cohort"].map(name).reindex(membership.index)
    return membership.mask(membership == development, parts), name(DEVELOPMENT)
