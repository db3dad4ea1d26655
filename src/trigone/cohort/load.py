"""Building a study's `Cohort` from its tables and settings."""

from pathlib import Path

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.cohort.endpoints import read_outcome
from trigone.cohort.features import join_features, read_features
from trigone.cohort.findings import Findings
from trigone.cohort.membership import read_membership, split_development, stratify
from trigone.cohort.roles import Roles, check_roles, read_variables
from trigone.cohort.settings import ClinicalSettings, EndpointSettings, FeaturesSettings
from trigone.cohort.split import read_splits
from trigone.cohort.table import PatientTable, read_patient_table
from trigone.core.outcome import Outcome
from trigone.core.text import quoted


def load_cohort(
    folder: Path,
    clinical: ClinicalSettings,
    endpoints: dict[str, EndpointSettings],
    features: FeaturesSettings | None,
    *,
    seed: int,
    write_splits: bool,
) -> Cohort:
    """Load the patients of the study in `folder`. One `InputError` lists all problems found in its tables.

    With `write_splits`, patients who are new to the split are added to `splits.csv`. This does not affect the result.
    """
    roles = Roles(clinical)
    findings = Findings(problems=check_roles(roles, endpoints))
    sources = [*roles.sources, *(column for settings in endpoints.values() for column in settings.columns)]
    values = recorded = None
    with findings.collect_problems():
        table = read_patient_table(
            folder, clinical, clinical.patient, findings, names=sources, exclude=clinical.exclude
        )
        _record_selection(table, clinical)
        variables = read_variables(table, roles)
        by_row, development = read_membership(table, clinical, variables.get(roles.cohort))
        outcomes = {name: read_outcome(table, name, settings, by_row.index) for name, settings in endpoints.items()}
    with findings.collect_problems():
        if features:
            values = read_features(folder, features, clinical.patient, [*sources, *roles.variables], findings)
    with findings.collect_problems():
        recorded = read_splits(folder / "splits.csv") if clinical.split else None
    findings.raise_if_problems()

    membership = table.by_patient(by_row).rename("cohort")
    frame = _frame(table, variables, by_row.index)
    findings.problems += _empty_column_problems(table.source, frame, outcomes)
    with findings.collect_problems():
        if features and values is not None:
            known = {*table.patients, *table.excluded}
            values = join_features(Path(features.table).name, values, membership.index, known, findings)
    findings.raise_if_problems()
    if clinical.split and recorded is not None:
        strata, draw = stratify(frame[roles.spelled(clinical.stratify)], outcomes, clinical.split, seed)
        save_to = folder / "splits.csv" if write_splits else None
        membership, development = split_development(
            membership, development, strata, draw, recorded, findings, save_to=save_to
        )
    return Cohort(
        clinical=frame[roles.described],
        membership=membership,
        development=development,
        outcomes=outcomes,
        features=pd.DataFrame(index=membership.index) if values is None else values,
        adjust=tuple(roles.spelled(clinical.adjust)),
        subgroups=tuple(roles.spelled(clinical.subgroups)),
        groupings=tuple(roles.spelled(clinical.groupings)),
        derived_stage=roles.stage,
        exclusions=tuple(findings.exclusions),
        methods=tuple(findings.methods),
        notes=tuple(dict.fromkeys(findings.notes)),
    )


def _record_selection(table: PatientTable, clinical: ClinicalSettings) -> None:
    for patient, reason in sorted(table.excluded.items()):
        table.findings.exclude([patient], "all", reason)
    if clinical.where:
        conditions = " and ".join(
            f'"{name}" was {quoted(values, 50, last="or")}' for name, values in clinical.where.items()
        )
        table.findings.methods.append(f"Rows of the clinical table were used where {conditions}.")


def _frame(table: PatientTable, variables: dict[str, pd.Series], rows: pd.Index) -> pd.DataFrame:
    columns = {name: table.by_patient(values[rows]) for name, values in variables.items()}
    for name, values in columns.items():
        if isinstance(values.dtype, pd.CategoricalDtype):
            columns[name] = values.cat.remove_unused_categories()
    return pd.DataFrame(columns, table.by_patient(table.patients[rows]).index)


def _empty_column_problems(source: str, variables: pd.DataFrame, outcomes: dict[str, Outcome]) -> list[str]:
    problems = [
        f'{source}: no patient has a value for "{name}". Fill it in, or remove it from [clinical].'
        for name, values in variables.items()
        if values.isna().all()
    ]
    problems += [
        f"{source}: no patient has an outcome for {name}. Check the columns in [endpoints.{name}]."
        for name, outcome in outcomes.items()
        if outcome.event.empty
    ]
    return problems
