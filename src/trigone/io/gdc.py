"""A download of STAR counts from the Genomic Data Commons: a file for each sample, and the sample sheet."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core import limits
from trigone.core.errors import InputError
from trigone.core.faults import reading
from trigone.core.progress import Progress, silent
from trigone.core.text import counted, listed
from trigone.core.threads import cores, map_ahead
from trigone.io.matrix import Matrix, gene_matrix
from trigone.io.packed import Bounds, open_text, reading_table
from trigone.io.sample_table import read_samples

_STAR = "star_gene_counts"
_VALUES = {"unstranded": float, "tpm_unstranded": float}
_COLUMNS = {"gene_id": object, **_VALUES}


def star_files(folder: Path) -> dict[str, Path]:
    """The STAR-counts files at any depth of `folder`, by name."""
    found = (path for ending in ("tsv", "tsv.gz") for path in folder.rglob(f"*{_STAR}.{ending}"))
    return {path.name.removesuffix(".gz"): path for path in sorted(found) if not path.name.startswith(".")}


def read_sample_sheet(path: Path) -> pd.DataFrame:
    """The rows of `read_samples` that are STAR counts. Aliquots of one sample get the start of their file's name."""
    sheet = read_samples(path)
    sheet = sheet[sheet["file"].str.contains(_STAR)]
    if sheet.empty:
        raise InputError(
            f'{path.name} lists no STAR-counts file under "File Name". Give the sample sheet of a GDC cart that has '
            'the workflow "STAR - Counts".'
        )
    files, samples = sheet["file"].str.removesuffix(".gz"), sheet["sample"]
    return sheet.assign(
        sample=samples.where(~samples.duplicated(keep=False), samples + " (" + files.str[:8] + ")"),
        patient=sheet["patient"].map(lambda cases: ", ".join(dict.fromkeys(cases.split(", ")))),  # of pooled samples
        file=files,
    )


def read_star_counts(folder: Path, files: Mapping[str, str], progress: Progress = silent) -> tuple[Matrix, Matrix]:
    """The matrices of unstranded counts and of TPM. `files` gives the name of each sample's file."""
    found = star_files(folder)
    if absent := [f"{name} ({sample})" for sample, name in files.items() if name not in found]:
        lacking = f"{counted(len(absent), 'file')} of the sample sheet: {listed(absent, 2)}"
        raise InputError(f"{folder.name} lacks {lacking}. Finish the download and unpack it, or remove those rows.")
    paths = [found[name] for name in files.values()]
    first = _read(paths[0], {**_COLUMNS, "gene_name": object})
    with reading(folder.name, error=InputError):
        limits.MATRIX_VALUES.check(len(paths) * len(first))
    counts, tpm = np.empty((2, len(paths), len(first)))
    for place, table in enumerate(map_ahead(lambda path: _read(path, _COLUMNS), paths, min(cores(), 8), 16)):
        if not np.array_equal(table["gene_id"], first["gene_id"]):
            raise InputError(
                f"{paths[place].name} and {paths[0].name} list different genes ({len(table):,} and {len(first):,}). "
                "One is cut short or comes from another release; download them again."
            )
        counts[place], tpm[place] = table["unstranded"], table["tpm_unstranded"]
        progress("Reading STAR counts", place + 1, len(paths))
    labels = first[["gene_id", "gene_name"]].fillna("")
    count_matrix = gene_matrix(paths[0].name, labels, pd.DataFrame(counts.T, columns=list(files)))
    tpm_matrix = gene_matrix(paths[0].name, labels, pd.DataFrame(tpm.T, columns=list(files)))
    return count_matrix, tpm_matrix


def _read(path: Path, columns: Mapping[str, type]) -> pd.DataFrame:
    with (
        reading_table(path, "cannot be read as STAR counts ({}). Download it again."),
        open_text(path, Bounds(limits.TABLE_BYTES, limits.MATRIX_ROWS)) as stream,
    ):
        table = pd.read_csv(
            stream,
            sep="\t",
            comment="#",
            index_col=False,
            usecols=list(columns),
            dtype=dict(columns),
            keep_default_na=False,
            na_values=[""],
        )
    table.index += 3
    table = table.drop([row for row, name in table["gene_id"].head(4).items() if str(name).startswith("N_")])
    if table.empty or table["gene_id"].hasnans or not np.isfinite(table[list(_VALUES)].to_numpy()).all():
        raise InputError(f"{path.name} is cut short: some of its values are missing. Download it again.")
    return table
