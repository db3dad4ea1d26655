"""The folds of cross-validation, which `splits.csv` keeps so that a patient never changes fold."""

from collections import Counter
from pathlib import Path

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.cohort.matching import key
from trigone.cohort.settings import ValidationSettings
from trigone.cohort.split import fold_column, rank, read_splits, write_splits
from trigone.core.errors import InputError
from trigone.core.text import natural


def assign_folds(
    path: Path,
    cohort: Cohort,
    endpoints: list[str],
    settings: ValidationSettings,
    *,
    repeats: int,
    seed: int,
    write: bool,
) -> tuple[pd.DataFrame, list[str]]:
    """Each development patient's fold in each repeat (columns from 1), and notes.

    Folds that `path` holds are kept, whoever wrote them. Other patients are dealt out, stratified by `endpoints`.
    There are as many repeats as the settings ask for, or else as the file has, or else `repeats`.
    """
    patients = cohort.development_patients
    statuses = [cohort.outcomes[name].event.astype(int).reindex(patients, fill_value=-1) for name in endpoints]
    strata = dict(zip(patients, zip(*statuses, strict=True), strict=True))
    recorded, columns, notes = read_splits(path), {}, []
    if fold_column(1) in recorded and len(recorded) and not patients.isin(recorded.index).any():
        raise InputError(f'{path.name} has no development patient, such as "{patients[0]}". Correct or delete it.')
    held = max((repeat for repeat in range(1, len(recorded.columns)) if fold_column(repeat) in recorded), default=0)
    for repeat in range(1, (settings.repeats or held or repeats) + 1):
        given = _one_spelling(recorded.get(fold_column(repeat), pd.Series()).reindex(patients).dropna())
        names = sorted(given.unique(), key=natural) or [str(fold) for fold in range(1, settings.folds + 1)]
        if len(names) < 2:
            raise InputError(f'{path.name}: "{fold_column(repeat)}" has only one fold. Give two or more, or delete it.')
        if len(names) != settings.folds and "folds" in settings.model_fields_set:
            notes.append(f"{path.name} holds {len(names)} folds, which are used. Delete its fold columns to draw anew.")
        columns[repeat] = _dealt(given.to_dict(), strata, names, f"{seed} {repeat}")
    table = pd.DataFrame(columns, patients, dtype=object)
    if write:
        write_splits(path, table.rename(columns=fold_column))
    return table, list(dict.fromkeys(notes))


def _one_spelling(folds: pd.Series) -> pd.Series:
    """With "1" and "1.0", or "A" and "a", as one fold."""
    first = {key(name): name for name in reversed(folds.tolist())}
    return folds.map(lambda name: first[key(name)])


def _dealt(given: dict[str, str], strata: dict[str, tuple], names: list[str], seed: str) -> dict[str, str]:
    """Each new patient joins the fold with the fewest like them in the first endpoint, then in all, then at all."""
    counts: Counter[tuple] = Counter()

    def kinds(patient: str, fold: str) -> list[tuple]:
        return [(fold, "first", strata[patient][0]), (fold, "all", strata[patient]), (fold,)]

    for patient, fold in given.items():
        counts.update(kinds(patient, fold))
    for patient in sorted(strata.keys() - given.keys(), key=lambda patient: (strata[patient], rank(seed, patient))):
        given[patient] = min(names, key=lambda fold: [counts[kind] for kind in kinds(patient, fold)])
        counts.update(kinds(patient, given[patient]))
    return given
