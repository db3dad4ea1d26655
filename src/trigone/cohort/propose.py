"""A first draft of the `[clinical]` and `[endpoints.*]` sections, from a table that nobody has described yet."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import tomlkit

from trigone.cohort.matching import among, key
from trigone.cohort.recognise import (
    cohort_columns,
    covariates,
    distinct,
    is_numeric,
    is_tcga,
    known_filter,
    patient_columns,
)
from trigone.cohort.recognise_endpoints import Draft, draft_endpoints
from trigone.cohort.rows import identifiers
from trigone.core.errors import InputError
from trigone.core.text import name_words, natural, quoted
from trigone.io.table import read_sheets

_OWN_FILES = ("images.csv", "splits.csv", "panel.csv")
_TRAINING = {"train", "training", "development", "discovery", "derivation"}
_OPTIONS = """\
# subgroups = []  # columns within whose categories every effect is estimated again
# groupings = []  # categories, such as a subtype, across which biomarkers are compared
# describe = []  # further columns for Table 1
# split = 0.7  # keep a random 30% for validation
"""


@dataclass(frozen=True)
class Proposal:
    """What is not certain is a commented line of `toml` marked "TO DO", and checking refuses its lack."""

    toml: str
    patients: tuple[str, ...]  # none if the column of patients is left open
    notes: tuple[str, ...]


def propose(table: Path, folder: Path) -> Proposal:
    """Settings for the clinical `table` of a study in `folder`."""
    sheets = read_sheets(table)
    sheet = max(sheets, key=lambda name: (_fitness(sheets[name]), sheets[name].size))
    cells = sheets[sheet]
    clinical = Draft({"table": _relative(table, folder)})
    if len(sheets) > 1:
        clinical.settings["sheet"] = sheet
        clinical.remarks["sheet"] = f"the workbook also has {quoted(name for name in sheets if name != sheet)}"
    for name, value in (where := known_filter(cells)).items():
        cells = cells[among(cells[name], [value])]
    patient = clinical.choose("patient", patient_columns(cells), "the column that identifies the patient")
    clinical.settings["adjust"] = adjust = covariates(cells)
    clinical.remarks["adjust"] = "covariates of the adjusted analyses"
    _cohort(clinical, cells)
    endpoints = draft_endpoints(cells, tcga=patient is not None and is_tcga(cells[patient])) or {
        "os": _blank_endpoint()
    }
    drafts = {"clinical": clinical} | {f"endpoints.{name}": draft for name, draft in endpoints.items()}
    sections = [_section(title, draft) for title, draft in drafts.items()]
    sections[0] += _site_hint(cells, clinical) + _OPTIONS + _where(where) + _references(cells[adjust])
    patients = identifiers(cells[patient]).dropna().unique().tolist() if patient else []
    return Proposal("\n".join(sections), tuple(patients), tuple(_notes(drafts)))


def choose_table(paths: list[Path]) -> Path | None:
    """The clinical table among `paths`: that with outcomes, then that called "clinical". None if no one stands out."""
    scores = {}
    for path in paths:
        if path.name.lower() in _OWN_FILES or path.name.startswith(("~$", ".")):
            continue
        try:
            patient, outcome = max(map(_fitness, read_sheets(path).values()))
        except InputError:
            patient = outcome = (
                False  # still the best if it is called "clinical", and `propose` then says what is wrong
            )
        scores[path] = (patient and outcome, "clinic" in path.name.lower(), outcome, patient)
    best = [path for path, score in scores.items() if any(score) and score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def _fitness(cells: pd.DataFrame) -> tuple[bool, bool]:
    return bool(patient_columns(cells)), bool(draft_endpoints(cells, tcga=False))


def _relative(table: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(table, folder)).as_posix()
    except ValueError:  # another drive
        return table.absolute().as_posix()


def _cohort(clinical: Draft, cells: pd.DataFrame) -> None:
    """Pooling a validation cohort with the rest unasked would spend it, so a column of cohorts must be settled."""
    if len(columns := cohort_columns(cells, {"cohort", "set", "split", "dataset"})) == 1:
        clinical.settings["cohort"] = columns[0]
        values = distinct(cells[columns[0]])
        training = [value for value in values if _TRAINING & set(name_words(value))]
        clinical.choose("development", training or values, "the cohort in which anything is fitted")


def _site_hint(cells: pd.DataFrame, clinical: Draft) -> str:
    sites = cohort_columns(cells, {"site", "centre", "center", "hospital", "institution"})
    if not sites or "cohort" in clinical.settings:
        return ""
    first = distinct(cells[sites[0]])[0]
    return f"# cohort = {_toml(sites[0])}  # to validate on the other sites\n# development = {_toml(first)}\n"


def _blank_endpoint() -> Draft:
    hints = {
        "time": "the time to the event or the last follow-up",
        "unit": '"days", "months" or "years"',
        "event": "the column that says whether the event happened; for a yes or no outcome give only label",
    }
    return Draft(open=hints)


def _references(covariates: pd.DataFrame) -> str:
    """Stage and sex are categories even as numbers, and a reference of a few patients gives no useful hazard ratio."""
    text = ""
    for name, cells in covariates.items():
        shares = cells.dropna().map(key).value_counts(normalize=True)
        levels = sorted(distinct(cells), key=natural)
        common = [level for level in levels if shares[key(level)] >= 0.05]
        title = f"\n[clinical.columns.{tomlkit.key(name).as_string()}]\n"
        if is_numeric(cells) and "age" in name_words(name):
            continue
        if common and common[0] != levels[0]:
            text += f"{title}reference = {_toml(common[0])}  # few patients have {_toml(levels[0])}\n"
        elif is_numeric(cells):
            text += f"{title}categorical = true\n"
    return text


def _where(where: dict[str, str]) -> str:
    lines = "".join(f"{tomlkit.key(name).as_string()} = {_toml(value)}\n" for name, value in where.items())
    return lines and f"\n[clinical.where]  # only these rows are read\n{lines}"


def _section(title: str, draft: Draft) -> str:
    lines = [f"[{title}]"]
    for setting, value in draft.settings.items():
        lines.append(
            f"{setting} = {_toml(value)}"
            + (f"  # {_one_line(draft.remarks[setting])}" if setting in draft.remarks else "")
        )
    for setting, hint in draft.open.items():
        blank = "[]" if setting.endswith("_values") else '""'
        lines.append(f"# {setting} = {blank}  # TO DO: {_one_line(hint)}")
    return "\n".join(lines) + "\n"


def _notes(drafts: dict[str, Draft]) -> list[str]:
    notes = []
    for title, draft in drafts.items():
        notes += [f"Fill in {setting} in [{title}]: {hint}" for setting, hint in draft.open.items()]
        notes += [
            f"[{title}]: {draft.remarks[setting]}."
            for setting in ("sheet", "negative_times")
            if setting in draft.remarks
        ]
    return notes


def _toml(value: str | list[str]) -> str:
    return tomlkit.item(value).as_string()


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
