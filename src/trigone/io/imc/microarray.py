"""Reading the map of a tissue microarray, a table that links each core to its patient."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from trigone.core.errors import InputError
from trigone.core.text import name_words
from trigone.io.header import find_columns
from trigone.io.table import read_text_table
from trigone.io.values import SPREADSHEET_ERROR

_COLUMNS = {
    "core": ("core", "core id", "roi", "roi id", "acquisition"),
    "patient": ("patient", "patient id", "case", "case id"),
    "file": ("file", "slide", "mcd", "tma"),
    "tissue": ("tissue", "tissue type", "sample type", "core type", "type", "histology", "diagnosis", "pathology"),
}


@dataclass(frozen=True)
class Core:
    core: str
    patient: str
    file: str  # blank where the map is for any file
    tissue: str = ""  # such as "Tumour" or "Adjacent normal", where the map says

    def is_in(self, files: Collection[str]) -> bool:
        """Whether the map puts the core in one of `files`, by its whole name or some of its words."""
        wanted = f" {_normalised(_without_suffix(self.file))} "
        return not self.file or any(wanted in f" {_normalised(_without_suffix(file))} " for file in files)

    def is_called(self, names: Collection[str]) -> bool:
        """Whether the core has one of `names`. Case, separators and leading zeros are ignored, and "5" is "ROI_005"."""
        return _normalised(self.core).removeprefix("roi ") in (
            _normalised(name).removeprefix("roi ") for name in names if name
        )


def read_map(path: Path) -> tuple[list[Core], bool]:
    """The cores, and whether the table has no other columns. Without core and patient columns, there are no cores."""
    try:
        cells = read_text_table(path, expect=[names[0] for names in _COLUMNS.values()], missing=False).fillna("")
    except InputError:
        return [], False
    core, patient, file, tissue = find_columns(cells.columns, _COLUMNS).values()
    if not (core and patient):
        return [], False
    rows = (Core(row[core], row[patient], row.get(file, ""), row.get(tissue, "")) for row in cells.to_dict("records"))
    cores = [row for row in rows if row.core and row.patient and not SPREADSHEET_ERROR.fullmatch(row.patient)]
    return cores, {*cells.columns} <= {core, patient, file, tissue}


def _without_suffix(file: str) -> str:
    return re.sub(r"\.(mcd|txt|zip|tiff?)$", "", file, flags=re.IGNORECASE)


def _normalised(text: str) -> str:
    return " ".join(word.lstrip("0") or "0" for word in name_words(text.casefold()))
