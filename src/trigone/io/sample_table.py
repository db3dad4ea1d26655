"""Reading the table that links sequenced samples to patients: the user's own, or the GDC's sample sheet."""

from pathlib import Path

import pandas as pd

from trigone.core.errors import raise_if_problems
from trigone.io.header import find_columns, suggest_columns
from trigone.io.table import read_text_table
from trigone.io.values import without_errors

_NAMES = {
    "sample": ("sample", "Sample ID", "Sample name"),
    "patient": ("patient", "Patient ID", "Case ID"),
    "type": ("type", "Sample Type", "Tissue Type", "tissue"),
    "descriptor": ("Tumor Descriptor",),  # newer GDC sheets say here whether a tumour is primary
    "preservation": ("preservation", "Preservation Method"),
    "batch": ("batch",),
    "file": ("File Name",),
}


def read_samples(path: Path) -> pd.DataFrame:
    """`sample`, `patient`, `type`, `batch` and `file` as text, and `fixed` (in formalin), indexed by row."""
    cells = read_text_table(path, expect=[*_NAMES["sample"], *_NAMES["patient"]], missing=False).fillna("")
    found = find_columns(cells.columns, _NAMES)
    raise_if_problems(
        f'{path.name} has no column "{key}". {suggest_columns(cells, key)}'
        for key in ("sample", "patient")
        if not found[key]
    )
    table = pd.DataFrame({key: cells[name] if name else "" for key, name in found.items()}, dtype=object)
    for key in ("sample", "patient", "batch"):
        table[key] = without_errors(table[key]).where(lambda texts: texts.notna(), "")
    table["type"] = (table["type"] + " " + table.pop("descriptor")).str.strip()
    table["fixed"] = table.pop("preservation").str.upper() == "FFPE"
    return table[table["sample"] != ""].drop_duplicates()
