"""Drafting the `[clinical]` and `[endpoints.*]` sections of `study.toml` from a clinical table."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import tomlkit

from trigone.cohort.matching import among, key
from trigone.cohort.recognise import (
    blank_patient_columns,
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
    """The drafted settings.

    An uncertain setting is a line of `toml` that is marked "TO DO". Checking the study fails until it is filled in.
    """

    toml: str
    patients: tuple[str, ...]  # empty if the column of patient identifiers is uncertain
    notes: tuple[str, ...]


def propose(table: Path, folder: Path) -> Proposal:
    """Draft the settings for the clinical `table` of a study in `folder`."""
    sheets = read_sheets(table)
    sheet = max(sheets, key=lambda name: (_fitness(sheets[name]), sheets[name].size))
    cells = sheets[sheet]
    clinical = Draft({"table": _relative(table, folder)})
    if len(sheets) > 1:
        clinical.settings["sheet"] = sheet
        clinical.remarks["sheet"] = f"the workbook also has {quoted(name for name in sheets if name != sheet)}"
    where = known_filter(cells)
    for name, value in where.items():
        cells = cells[among(cells[name], [value])]
    patient = clinical.choose("patient", patient_columns(cells), "the column that identifies the patient")
    if patient and (blank := blank_patient_columns(cells)):
        clinical.remarks["patient"] = f'patients are identified by "{patient}", as most rows lack {quoted(blank)}'
    clinical.settings["adjust"] = adjust = covariates(cells)
    clinical.remarks["adjust"] = "covariates of the adjusted analyses"
    _cohort(clinical, cells)
    endpoints = draft_endpoints(cells, tcga=patient is not None and is_tcga(cells[patient]))
    if not endpoints:
        endpoints = {"os": _blank_endpoint()}
    drafts = {"clinical": clinical} | {f"endpoints.{name}": draft for name, draft in endpoints.items()}
    sections = [_section(title, draft) for title, draft in drafts.items()]
    sections[0] += _site_hint(cells, clinical) + _OPTIONS + _where(where) + _references(cells[adjust])
    patients = identifiers(cells[patient]).dropna().unique().tolist() if patient else []
    return Proposal("\n".join(sections), tuple(patients), tuple(_notes(drafts)))


def choose_table(paths: list[Path]) -> Path | None:
    """Return the clinical table among `paths`, or None if there is no single best candidate.

    A table with patients and outcomes is preferred, and then a table with "clinic" in its name.
    """
    scores = {}
    for path in paths:
        if path.name.lower() in _OWN_FILES or path.name.startswith(("~$", ".")):
            continue
        try:
            patient, outcome = max(map(_fitness, read_sheets(path).values()))
        except InputError:
            # An unreadable table can still be chosen by its name. `propose` then reports what is wrong with it.
            patient = outcome = False
        scores[path] = (patient and outcome, "clinic" in path.name.lower(), outcome, patient)
    best = [path for path, score in scores.items() if any(score) and score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def _fitness(cells: pd.DataFrame) -> tuple[bool, bool]:
    """Return whether the table seems to have patient identifiers, and whether it seems to have an endpoint."""
    return bool(patient_columns(cells)), bool(draft_endpoints(cells, tcga=False))


def _relative(table: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(table, folder)).as_posix()
    except ValueError:  # another drive
        return table.absolute().as_posix()


def _cohort(clinical: Draft, cells: pd.DataFrame) -> None:
    """Draft the cohort settings, so that a validation cohort is not pooled with the development cohort unnoticed."""
    columns = cohort_columns(cells, {"cohort", "set", "split", "dataset"})
    if len(columns) == 1:
        clinical.settings["cohort"] = columns[0]
        values = distinct(cells[columns[0]])
        training = [value for value in values if _TRAINING & set(name_words(value))]
        clinical.choose("development", training or values, "the cohort in which models and cut-offs are fitted")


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
        "event": "the column that says whether the event happened; for a binary (yes/no) endpoint, give only label",
        "event_values": "the values of that column that mean the event",
        "no_event_values": "the others",
    }
    return Draft(open=hints)


def _references(covariates: pd.DataFrame) -> str:
    """Draft the settings of categorical covariates.

    Stage and sex are categorical even if they are coded as numbers. A rare first level is not used as the reference,
    because it would give imprecise hazard ratios.
    """
    text = ""
    for name, cells in covariates.items():
        proportions = cells.dropna().map(key).value_counts(normalize=True)
        levels = sorted(distinct(cells), key=natural)
        common = [level for level in levels if proportions[key(level)] >= 0.05]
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
    return f"\n[clinical.where]  # only these rows are read\n{lines}" if lines else ""


def _section(title: str, draft: Draft) -> str:
    lines = [f"[{title}]"]
    for setting, value in draft.settings.items():
        line = f"{setting} = {_toml(value)}"
        if setting in draft.remarks:
            line += f"  # {_one_line(draft.remarks[setting])}"
        lines.append(line)
    for setting, hint in draft.open.items():
        # Without its lists of values, an endpoint would take 1 as the event. An empty list is refused.
        blank = f"{setting} = []" if setting.endswith("_values") else f'# {setting} = ""'
        lines.append(f"{blank}  # TO DO: {_one_line(hint)}")
    return "\n".join(lines) + "\n"


def _notes(drafts: dict[str, Draft]) -> list[str]:
    notes = []
    for title, draft in drafts.items():
        notes += [f"Fill in {setting} in [{title}]: {hint}" for setting, hint in draft.open.items()]
        notes += [
            f"[{title}]: {draft.remarks[setting]}."
            for setting in ("sheet", "patient", "negative_times")
            if setting in draft.remarks
        ]
    return notes


def _toml(value: str | list[str]) -> str:
    return tomlkit.item(value).as_string()


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
