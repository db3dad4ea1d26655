"""Matching sequenced samples to patients, with a reason for each sample that cannot be used."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from trigone.core.errors import InputError, raise_if_problems
from trigone.core.text import name_words
from trigone.io.link import link_files
from trigone.io.sample_names import short_names
from trigone.io.values import at_row
from trigone.rna.samples import REASONS, tissue_of

UNLISTED, UNMATCHED = "Not in the table of samples", "Matches no patient of the study"
_REPEAT = re.compile(r" \(column \d+\)$")
_NUMBERED_PATIENT = re.compile(r"(^|/)(p|pt|patient|case)?[-_. ]?\d", re.IGNORECASE)
_VAGUE = ("norm", "nor", "nt", "nc", "ant")  # in every name, these mean "normalised" or are a project's code


class _Described(NamedTuple):
    sample: str  # the matrix's column
    name: str  # the same without a file's shared folders and suffixes
    patient: str = ""
    batch: str = ""
    fixed: bool = False
    tumour: bool = False  # whether it is known to be the primary tumour
    reason: str = ""


def by_name(samples: Sequence[str], recorded: Collection[str], types: Mapping[str, str] = {}) -> pd.DataFrame:
    """A row for each of `samples`, with the patient whose identifier is in the sample's name.

    `types` has the type of any samples for which the matrix states it.
    """
    names = _names(samples)
    linked = link_files([f"{name}.x" for name in names], sorted(recorded))  # so that no ending is taken for a suffix
    everywhere = _shared_words(names)

    def describe(sample: str, name: str) -> _Described:
        patient = next((each for each in (sample, name) if each in recorded), None) or linked[f"{name}.x"] or ""
        if not patient or (patient.isdecimal() and not _NUMBERED_PATIENT.search(name)):  # "Sample 7" may be anyone
            return _Described(sample, name, reason=UNMATCHED)
        tissue = tissue_of(name, f"{patient} {everywhere}", types.get(sample, ""))
        return _Described(sample, name, patient, tumour=tissue == "tumour", reason=REASONS[tissue])

    return pd.DataFrame(list(map(describe, samples, names)), columns=_Described._fields)


def by_table(
    samples: Sequence[str], table: pd.DataFrame, source: str, recorded: Collection[str], types: Mapping[str, str] = {}
) -> pd.DataFrame:
    """A row for each of `samples`, with the patient and details given in a table from `read_samples`."""
    table = table.drop(columns="file").drop_duplicates()
    raise_if_problems(
        f'{at_row(source, row)}: the sample "{name}" is in an earlier row too, with other values. Keep one.'
        for row, name in table["sample"][table["sample"].duplicated()].items()
    )
    rows = dict(zip(table["sample"], table.index, strict=True))
    listed = counterparts(samples, list(table["sample"]))
    patient_of = _finder(recorded)
    names = _names(samples)
    everywhere = _shared_words(names)

    def describe(sample: str, name: str) -> _Described:
        if not listed[sample]:
            return _Described(sample, name, reason=UNLISTED)
        row = table.loc[rows[listed[sample]]]
        try:
            tissue = tissue_of(name, f"{row['patient']} {everywhere}", row["type"] or types.get(sample, ""))
        except InputError as error:
            raise InputError(f"{at_row(source, row.name)}: {error}") from None
        patient = patient_of(row["patient"])
        reason = REASONS[tissue] if patient else UNMATCHED
        return _Described(
            sample, name, patient or row["patient"], row["batch"], row["fixed"], tissue == "tumour", reason
        )

    return pd.DataFrame(list(map(describe, samples, names)), columns=_Described._fields)


def counterparts(samples: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """Each sample's name among `others`, or "". Either may be a path where the other is the sample's own name."""
    short = short_names(others)
    counts = Counter(short)
    by_short = {name: other for name, other in zip(short, others, strict=True) if counts[name] == 1}
    find, find_short = _finder(others), _finder(by_short)
    names = _names(samples)
    files = Counter(name.rpartition("/")[2] for name in set(names))

    def counterpart(sample: str, name: str) -> str:
        file = name.rpartition("/")[2]
        found = find_short(name) or (find_short(file) if files[file] == 1 else "")
        return find(sample) or find(_REPEAT.sub("", sample)) or by_short.get(found, "")

    return dict(zip(samples, map(counterpart, samples, names), strict=True))


def _names(samples: Sequence[str]) -> list[str]:
    return short_names([_REPEAT.sub("", sample) for sample in samples])


def _shared_words(names: Sequence[str]) -> str:
    """The vague words that are in every name, and so say nothing about a sample's tissue."""
    return " ".join(word for word in _VAGUE if all(word in name_words(name) for name in names))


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
