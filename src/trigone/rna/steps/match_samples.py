"""Matching sequenced samples to patients, with a reason for each sample that cannot be used."""

import re
from collections.abc import Callable, Collection, Sequence

import pandas as pd

from trigone.core.errors import InputError, raise_if_problems
from trigone.io.link import link_files
from trigone.io.values import at_row
from trigone.rna.samples import tissue_reason

UNLISTED, UNMATCHED = "Not in the table of samples", "Matches no patient of the study"
_REPEAT = re.compile(r" \(column \d+\)$")
_NUMBERED_PATIENT = re.compile(r"(p|pt|patient|case)?[-_. ]?\d", re.IGNORECASE)


def by_name(samples: Sequence[str], recorded: Collection[str]) -> pd.DataFrame:
    """A row for each of `samples`, with the patient whose identifier is in the sample's name."""
    names = [_REPEAT.sub("", sample) for sample in samples]
    linked = link_files([f"{name}.x" for name in names], sorted(recorded))  # so that no ending is taken for a suffix

    def patient(name: str) -> str:
        found = name if name in recorded else linked[f"{name}.x"] or ""
        return "" if found.isdecimal() and not _NUMBERED_PATIENT.match(name) else found  # "Sample 7" may be anyone

    patients = [patient(name) for name in names]
    reasons = [tissue_reason(name, found) if found else UNMATCHED for name, found in zip(names, patients, strict=True)]
    return pd.DataFrame({"sample": samples, "patient": patients, "batch": "", "fixed": False, "reason": reasons})


def by_table(samples: Sequence[str], table: pd.DataFrame, source: str, recorded: Collection[str]) -> pd.DataFrame:
    """A row for each of `samples`, with the patient and details given in a table from `read_samples`."""
    table = table.drop(columns="file").drop_duplicates()
    raise_if_problems(
        f'{at_row(source, row)}: the sample "{name}" is in an earlier row too, with other values. Keep one.'
        for row, name in table["sample"][table["sample"].duplicated()].items()
    )
    rows = dict(zip(table["sample"], table.index, strict=True))
    sample_of = _finder(table["sample"])
    patient_of = _finder(recorded)

    def describe(sample: str) -> tuple[str, str, bool, str]:
        if not (listed := sample_of(_REPEAT.sub("", sample))):
            return "", "", False, UNLISTED
        row = table.loc[rows[listed]]
        try:
            tissue = tissue_reason(listed, row["patient"], row["type"])
        except InputError as error:
            raise InputError(f"{at_row(source, row.name)}: {error}") from None
        patient = patient_of(row["patient"])
        return patient or row["patient"], row["batch"], row["fixed"], tissue if patient else UNMATCHED

    described = [(sample, *describe(sample)) for sample in samples]
    return pd.DataFrame(described, columns=["sample", "patient", "batch", "fixed", "reason"])


def _finder(names: Collection[str]) -> Callable[[str], str]:
    """A function that finds a name among `names`, or returns "".

    Failing an exact match, it takes the only name that differs just in case and separators, which R rewrites.
    """
    exact = set(names)
    alike: dict[tuple[str, ...], str] = {}
    for name in exact:
        alike[_parts(name)] = "" if _parts(name) in alike else name
    return lambda name: name if name in exact else alike.get(_parts(name), "")


def _parts(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold()))
