"""Reading a matrix with a row for each gene: counts, TPM, or a signature of cell types."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core import limits
from trigone.core.errors import InputError
from trigone.core.progress import Progress, silent
from trigone.io.gene_names import split_names
from trigone.io.grid import Grid, kind_of, largest_grid
from trigone.io.matrix_layout import NO_MATRIX, SUMMARY_ROW, Layout, as_frame, find_layout, is_comment
from trigone.io.packed import Bounds, open_text, reading_table
from trigone.io.values import at_row, try_numbers

_PROBE_ROWS, _CHUNK_VALUES = 60, 2_000_000
_MOST_COMMENTS = 1_000  # a GEO series matrix has about a hundred
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_reading = partial(reading_table, damaged="cannot be read ({}). Export it again, as CSV.")


@dataclass(frozen=True)
class Matrix:
    """A matrix of genes by samples.

    Attributes
    ----------
    values : pandas.DataFrame
        A row for each gene and a column for each sample. The index holds unique gene identifiers.
    symbols : pandas.Series
        The symbol of each identifier, or "" where it is unknown.
    repeated : int
        The number of rows that were merged into an earlier row of the same gene.
    tissues : dict of str to str
        Each sample's tissue as written, if a row of the file's header calls the samples tumour or normal.
    """

    values: pd.DataFrame
    symbols: pd.Series
    repeated: int = 0
    tissues: dict[str, str] = field(default_factory=dict)

    def of(self, samples: pd.Series) -> "Matrix":
        """The columns that `samples` lists, named by its index."""
        return replace(self, values=self.values[list(samples)].set_axis(samples.index, axis="columns"), tissues={})


def read_matrix(
    path: Path | str, *, average_repeats: bool = False, signature: bool = False, progress: Progress = silent
) -> Matrix:
    """Read an expression matrix with a row for each gene and a column for each sample.

    Annotation columns, such as a gene's length, further header rows and the summary rows of read counters are skipped.
    A gene's identifier is its Ensembl identifier without the version, or else its symbol, or else the text in the
    first column. A file with no header, or in which a spreadsheet has turned gene names into dates, is refused.

    Parameters
    ----------
    path : str or Path
        A CSV or TSV file, which may be gzipped or zipped, or a workbook, whose sheet with the most rows is read.
    average_repeats : bool, default False
        Whether to average the rows of a gene that occurs more than once. By default they are summed.
    signature : bool, default False
        Whether the columns are cell types. One with a name such as "GC" is then not taken for an annotation.
    progress : callable, optional
        Called with the task's name, the number of values read and -1, since the total is unknown.

    Returns
    -------
    Matrix
        `values` is a DataFrame of floats, indexed by gene identifier. `symbols` has each gene's symbol, or "".
        `repeated` is the number of rows that were merged into an earlier row of the same gene.
    """
    path = Path(path)
    labels, blocks = [], []
    with _reading(path):
        layout, chunks = _open(path, signature)
    for chunk in chunks:
        chunk.index += layout.start + 1
        genes = _gene_rows(chunk, layout)
        blocks.append(_numbers(path.name, genes, layout))
        labels.append(genes[layout.labels].fillna("").astype(object).map(str.strip))
        progress(f"Reading {path.name}", sum(block.size for block in blocks), -1)
    if not any(map(len, blocks)):
        raise InputError(f"{path.name} {NO_MATRIX}")
    named = pd.concat(labels).rename(columns=layout.names.__getitem__)
    values = pd.DataFrame(np.concatenate(blocks), columns=[layout.names[place] for place in layout.values], copy=False)
    return replace(gene_matrix(path.name, named, values, average_repeats), tissues=layout.tissues)


def gene_matrix(source: str, labels: pd.DataFrame, values: pd.DataFrame, average_repeats: bool = False) -> Matrix:
    """Index `values` by gene, merging repeated genes. `labels` has the text columns, indexed by the file's rows."""
    ids, symbols = split_names(source, labels)
    if (ids == "").any():
        raise InputError(f"{at_row(source, (ids == '').idxmax())}: the gene has no name. Name it or remove the row.")
    values.index = symbols.index = genes = pd.Index(ids, name="gene", dtype=object)
    again = genes.duplicated()
    if not again.any():
        return Matrix(values, symbols)
    repeats = values[genes.duplicated(keep=False)].groupby(level=0)
    values = values[~again].copy(deep=False)
    merged = repeats.mean() if average_repeats else repeats.sum()
    values.loc[merged.index] = merged
    return Matrix(values, symbols[~again], int(again.sum()))


def _open(path: Path, signature: bool) -> tuple[Layout, Iterator[pd.DataFrame]]:
    """The layout, and the rows under the header in chunks, with columns numbered."""
    if kind_of(path) != "text":
        grid = largest_grid(path)
        comments = sum(bool(row) and is_comment(row[0]) for row in grid[:_MOST_COMMENTS])
        layout = find_layout(path.name, grid[: comments + _PROBE_ROWS], signature)
        cells = as_frame(grid[layout.start :], len(layout.names))
        return layout, iter([cells.where(cells != "")])
    lines = _first_lines(path)
    separator = _separator([line for line in lines if line.strip() and not is_comment(line)])
    grid = []
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        limits.MATRIX_COLUMNS.check(len(row))
        grid.append([cell.strip() for cell in row])
    layout = find_layout(path.name, grid, signature)
    if separator == ";":
        _refuse_thousands(path.name, grid, layout)
    return layout, _chunks(path, separator, layout)


def _first_lines(path: Path) -> list[str]:
    lines, rows = [], 0
    with open_text(path, Bounds()) as stream:
        for line in islice(stream, _MOST_COMMENTS + _PROBE_ROWS):
            lines.append(line)
            rows += not is_comment(line)
            limits.TABLE_BYTES.check(sum(map(len, lines)), so_far=True)
            if rows == _PROBE_ROWS:
                break
    return lines


def _separator(lines: list[str]) -> str:
    return next((mark for mark in "\t;, " if 2 * sum(mark in line for line in lines) > len(lines)), ",")


def _chunks(path: Path, separator: str, layout: Layout) -> Iterator[pd.DataFrame]:
    bounds = Bounds(limits.MATRIX_BYTES, limits.MATRIX_ROWS, limits.MATRIX_VALUES, len(layout.values))
    with _reading(path), open_text(path, bounds) as stream:
        yield from pd.read_csv(
            stream,
            sep=separator,
            skiprows=layout.start,
            names=range(len(layout.names)),
            dtype=dict.fromkeys(layout.labels, object),
            decimal=layout.decimal or ".",
            keep_default_na=False,  # NA and NAN are also genes
            na_values=[""],
            skip_blank_lines=False,  # so that rows keep their numbers
            skipinitialspace=True,
            low_memory=False,
            chunksize=_CHUNK_VALUES // len(layout.names) + 1,
        )


def _refuse_thousands(source: str, grid: Grid, layout: Layout) -> None:
    """Where semicolons separate cells, "1.200" may be over a thousand, unless another number shows otherwise."""
    rows = enumerate(grid[layout.start :], layout.start + 1)
    cells = ((number, row[place]) for number, row in rows for place in layout.values if place < len(row))
    dotted = [(number, cell) for number, cell in cells if "." in cell]
    if dotted and not layout.decimal and all(_THOUSANDS.fullmatch(cell) for _, cell in dotted):
        raise InputError(
            f'{at_row(source, dotted[0][0])}: the point in "{dotted[0][1]}" may separate thousands. Save the numbers '
            "without thousands separators, or with commas between the cells."
        )


def _gene_rows(chunk: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    summary = chunk[layout.labels[0]].astype(str).str.fullmatch(SUMMARY_ROW)
    return chunk[chunk[layout.values].notna().any(axis="columns") & ~summary]


def _numbers(source: str, chunk: pd.DataFrame, layout: Layout) -> np.ndarray:
    cells = chunk[layout.values]
    parsed = {
        place: try_numbers(cells[place].map(lambda cell: str(cell).strip()), decimal=layout.decimal)[0]
        for place, kind in cells.dtypes.items()
        if kind.kind not in "fiu"
    }
    values = (pd.DataFrame({**dict(cells.items()), **parsed}) if parsed else cells).to_numpy(float)
    finite = np.isfinite(values)
    if not finite.all():
        row, column = np.argwhere(~finite)[0]
        cell = cells.iloc[row, column]
        found = "empty" if pd.isna(cell) else f'"{cell}"'
        raise InputError(
            f'{at_row(source, cells.index[row])}: "{layout.names[layout.values[column]]}" is {found}. Every cell '
            "needs a number, with no thousands separator. Correct it, or remove the gene or the sample."
        )
    return values
