"""`trigone init`: a first `study.toml` and `images.csv`, from the files in a folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import tomlkit

from trigone.cohort.link import link_files
from trigone.cohort.propose import choose_table, propose
from trigone.core.errors import InputError
from trigone.io.atomic import write_text
from trigone.io.slides.formats import PICTURE_SUFFIXES, SLIDE_SUFFIXES, slide_files, slide_stem
from trigone.io.table import write_table
from trigone.io.tissue_map import is_tissue_map
from trigone.nn.folder import CONFIG, WEIGHTS
from trigone.study.plan import Plan
from trigone.study.settings import IMAGES, RESULTS, SETTINGS

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".xlsm", ".ods", ".zip")


@dataclass
class _Found:
    tables: list[Path] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)
    models: list[Path] = field(default_factory=list)


def draft_study(folder: Path) -> list[str]:
    """Write whichever of the two files is absent, and say what was done and what is left to the user."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Make it, and put the clinical table and the images in it.")
    found = _search(folder)
    notes = [f"{name} exists, and is left as it is." for name in (SETTINGS, IMAGES) if (folder / name).exists()]
    if (folder / SETTINGS).exists():
        patients: Sequence[str] = [] if (folder / IMAGES).exists() else _patients_of(folder)
    else:
        patients = _draft_settings(folder, found, notes)
    if found.images and not (folder / IMAGES).exists():
        _draft_images(folder, found.images, patients, notes)
    return notes


def _search(folder: Path) -> _Found:
    found, claimed, visited = _Found(), set(), set()
    for root, folders, names in os.walk(folder, followlinks=True):
        here = Path(root)
        if {CONFIG, WEIGHTS} <= set(names):
            found.models.append(here)
        if here in (folder / RESULTS, *found.models) or here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(".") and f"{name}.mrxs" not in names)
        for path in (here / name for name in sorted(names) if not name.startswith(".")):
            if path.suffix.lower() in _TABLE_SUFFIXES:
                found.tables.append(path)
            elif path.suffix.lower() in SLIDE_SUFFIXES and path not in claimed and path.is_file():
                found.images.append(path)
                claimed.update(slide_files(path))  # one row stands for all the files of a slide
    return found


def _patients_of(folder: Path) -> list[str]:
    plan = Plan(folder, download=False)
    if plan.settings.clinical and plan.problems:
        raise InputError(*plan.problems)
    return sorted(plan.cohort.recorded_patients)


def _draft_settings(folder: Path, found: _Found, notes: list[str]) -> Sequence[str]:
    sections = [f"format = 1\nseed = 0\ntitle = {_quoted(folder.name)}"]
    patients: Sequence[str] = ()
    if table := choose_table(found.tables):
        proposal = propose(table, folder)
        sections.append(proposal.toml.strip())
        patients = proposal.patients
        notes += [f"Wrote {SETTINGS} for the clinical table {table.name}.", *proposal.notes]
    else:
        sections.append(
            '# TO DO: name the clinical table and its column of patients.\n# [clinical]\n# table = ""\n# patient = ""'
        )
        notes.append(f"Wrote {SETTINGS}. No table stands out as the clinical one, so name it there.")
    if (
        not all(map(is_tissue_map, (path for path in found.images if path.suffix.lower() not in PICTURE_SUFFIXES)))
        or found.models
    ):
        if len(found.models) == 1:
            sections.append(f"[he]\ntissue_model = {_quoted(found.models[0].relative_to(folder).as_posix())}")
        else:
            sections.append(
                '[he]\n# TO DO: a folder, hf:owner/name, or a name from `trigone models list`\n# tissue_model = ""'
            )
            notes.append(f"Name a tissue model in {SETTINGS}; `trigone train tissue` makes one.")
    write_text(folder / SETTINGS, "\n\n".join(sections) + "\n")
    return patients


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()


def _draft_images(folder: Path, images: Sequence[Path], patients: Sequence[str], notes: list[str]) -> None:
    links = link_files([path.relative_to(folder).as_posix() for path in images], patients)
    table = pd.DataFrame({"patient": list(links.values()), "modality": "he", "path": list(links), "mpp": ""})
    # Plain pictures beside real slides are previews, figures or training tiles.
    pictures = table["path"].str.lower().str.endswith(PICTURE_SUFFIXES)
    if (table := table[table["patient"].notna()] if pictures.all() else table[~pictures]).empty:
        return
    stems = pd.Series([slide_stem(folder / path) for path in table["path"]], table.index)
    if (repeated := stems.str.casefold().duplicated(keep=False)).any():
        table = table.assign(image=table["path"].str.replace(r"\W+", "_", regex=True).where(repeated, ""))
    unlinked = table["patient"].isna()
    # Where nothing could be linked, blank patients make `check` ask for them instead of excluding every image.
    reasons = unlinked.map({True: "No patient of the clinical table matches the file's name", False: ""})
    write_table(table.assign(exclude="" if unlinked.all() else reasons), folder / IMAGES)
    notes.append(f"Wrote {IMAGES}: {len(table)} image(s) of {table['patient'].nunique()} patient(s).")
    if unlinked.any():
        advice = "" if unlinked.all() else " and clear the exclude column to use them"
        notes.append(f"No patient matches {', '.join(table['path'][unlinked])}. Fill in the patient{advice}.")
