"""Recognising the columns of a clinical table that hold the patient, the usual covariates and the cohort."""

import re

import pandas as pd

from trigone.cohort.matching import key
from trigone.core.text import name_words
from trigone.io.values import NO_NUMBER, try_numbers

_BARCODE = re.compile(r"TCGA-\w\w-\w{4}")
_PERSON = {"patient", "patients", "pt", "pat", "case", "subject", "participant", "pid", "mrn", "usubjid"}
_NUMBERING = {"id", "identifier", "number", "no", "nr", "code", "barcode", "study", "record", "sample"}
_AGE = {"age", "at", "in", "years", "yrs", "y", "index", "initial", "pathologic", "diagnosis", "surgery", "demographic"}
_STAGE = {"stage", "ajcc", "pathologic", "pathological", "tumor", "tumour", "tnm", "group", "diagnoses"}


def is_numeric(cells: pd.Series) -> bool:
    """Whether a column has values, and most are numbers."""
    return bool(2 * (try_numbers(cells)[1] == NO_NUMBER).sum() < cells.count())


def distinct(cells: pd.Series) -> list[str]:
    """A column's values in order, with one spelling of each."""
    return sorted({key(text): text for text in cells.dropna().unique()[::-1]}.values())


def is_tcga(cells: pd.Series) -> bool:
    """Whether a column holds TCGA's patient barcodes."""
    known = cells.dropna().head(50)
    return len(known) > 0 and all(map(_BARCODE.fullmatch, known))


def patient_columns(cells: pd.DataFrame) -> list[str]:
    """Return the columns most likely to hold patient identifiers. There are several if the table is ambiguous.

    A column that is mostly blank cannot identify the patients, whatever its name.
    """
    varied = {
        name: set(name_words(name)) for name, column in cells.items() if column.nunique() > min(1, len(cells) - 1)
    }
    tiers = (
        lambda name, words: is_tcga(cells[name]) and cells[name].count() > 0.9 * len(cells),
        lambda name, words: _names_person(words),
        lambda name, words: words & {"id", "identifier", "sample"} and words <= _NUMBERING,
    )
    partly_filled: list[str] = []
    for fits in tiers:
        filled = {name: cells[name].notna().mean() for name, words in varied.items() if fits(name, words)}
        if full := [name for name in filled if filled[name] > 0.9]:
            return [*partly_filled, *full]
        partly_filled += [name for name in filled if filled[name] > 0.5 and name not in partly_filled]
    return partly_filled


def blank_patient_columns(cells: pd.DataFrame) -> list[str]:
    """Return the columns that have the name of patient identifiers, but are mostly blank."""
    return [name for name in cells if _names_person(set(name_words(name))) and cells[name].notna().mean() <= 0.5]


def _names_person(words: set[str]) -> bool:
    return bool(words & _PERSON) and words <= _PERSON | _NUMBERING


def covariates(cells: pd.DataFrame) -> list[str]:
    """The columns of age in years, sex and stage, each where the table has exactly one."""
    words = {name: set(name_words(name)) for name, column in cells.items() if column.nunique() > 1}
    ages = [name for name in words if "age" in words[name] and words[name] <= _AGE and is_numeric(cells[name])]
    sexes = [name for name in words if words[name] & {"sex", "gender"} and cells[name].nunique() <= 6]
    stages = [
        name for name in words if "stage" in words[name] and words[name] <= _STAGE and cells[name].nunique() <= 20
    ]
    return [found[0] for found in (ages, sexes, stages) if len(found) == 1]


def cohort_columns(cells: pd.DataFrame, words: set[str]) -> list[str]:
    """Return the columns that have 2 to 10 distinct values and a name made up only of `words`."""
    return [
        name
        for name in cells
        if {*name_words(name)} and {*name_words(name)} <= words and 1 < cells[name].nunique() <= 10
    ]


def known_filter(cells: pd.DataFrame) -> dict[str, str]:
    """The row filter that a GDC export or a table of all TCGA cancers needs."""
    wanted = {"diagnoses.diagnosis_is_primary_disease": "true", "project.project_id": "TCGA-BLCA", "type": "BLCA"}
    return {
        name: value
        for name, value in wanted.items()
        if name in cells and cells[name].nunique() > 1 and key(value) in map(key, cells[name].dropna().unique())
    }
