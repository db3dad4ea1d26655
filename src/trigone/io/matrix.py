"""Reading a matrix with a row for each gene: counts, TPM, or a signature of cell types."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core import limits
from trigone.core.errors import InputError
from trigone.core.progress import Progress, silent
from trigone.io import workbook
from trigone.io.gene_names import SYMBOL_COLUMNS, split_names
from trigone.io.grid import Grid, largest_grid
from trigone.io.header import column_key, column_names
from trigone.io.packed import Bounds, open_text, reading_table
from trigone.io.values import Decimal, at_row, has_decimal_commas, mark_missing, try_numbers

_PROBE_ROWS, _CHUNK_VALUES = 60, 2_000_000
_NAMING = re.compile(rf"{'|'.join(SYMBOL_COLUMNS)}|(ensembl|entrez)(gene)?(id)?|gene(id)?|name|description")
_NUMBERING = re.compile(r"|.*id|x|index|row|no\.?|#|unnamed:0")
_ANNOTATION = re.compile(r"chr(om(osome)?)?|start|end|strand|(gene|effective)?length|(gene)?(bio)?type|transcriptid.*")
_SUMMARY = r"__.*|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?total|sum)"  # rows that are not genes
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_NUMERIC = re.compile(r"[-+]?[\d., ]*\d([eE][-+]?\d+)?")
_NO_MATRIX = "holds no matrix. It needs a header, then a row for each gene with its values."
_reading = partial(reading_table, damaged='cannot be read ({}). Export it again, as "CSV UTF-8".')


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
    """

    values: pd.DataFrame
    symbols: pd.Series
    repeated: int = 0

    def of(self, samples: pd.Series) -> "Matrix":
        """The columns that `samples` lists, named by its index."""
        return replace(self, values=self.values[list(samples)].set_axis(samples.index, axis="columns"))


@dataclass(frozen=True)
class _Layout:
    header: int  # its index among the rows
    names: list[str]  # of every column
    labels: list[int]  # the columns that name genes
    values: list[int]
    decimal: Decimal | None


def read_matrix(path: Path | str, *, average_repeats: bool = False, progress: Progress = silent) -> Matrix:
    """Read an expression matrix with a row for each gene and a column for each sample.

    Annotation columns, such as a gene's length, and the summary rows of read counters are skipped. A gene's identifier
    is its Ensembl identifier without the version, or else its symbol, or else the text in the first column. A file in
    which a spreadsheet has turned gene names into dates is refused.

    Parameters
    ----------
    path : str or Path
        A CSV or TSV file, which may be gzipped or zipped, or a workbook, whose sheet with the most rows is read.
    average_repeats : bool, default False
        Whether to average the rows of a gene that occurs more than once. By default they are summed.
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
        layout, chunks = _open(path)
    for chunk in chunks:
        chunk.index += layout.header + 2
        genes = _gene_rows(chunk, layout)
        blocks.append(_numbers(path.name, genes, layout))
        labels.append(genes[layout.labels].fillna("").astype(object).map(str.strip))
        progress(f"Reading {path.name}", sum(block.size for block in blocks), -1)
    if not any(map(len, blocks)):
        raise InputError(f"{path.name} {_NO_MATRIX}")
    named = pd.concat(labels).rename(columns=layout.names.__getitem__)
    values = pd.DataFrame(np.concatenate(blocks), columns=[layout.names[place] for place in layout.values], copy=False)
    return gene_matrix(path.name, named, values, average_repeats)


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


def _open(path: Path) -> tuple[_Layout, Iterator[pd.DataFrame]]:
    """The layout, and the rows under the header in chunks, with columns numbered."""
    if path.suffix.lower() in workbook.SUFFIXES:
        grid = largest_grid(path)
        layout = _layout(path.name, grid[:_PROBE_ROWS])
        cells = _cells(grid[layout.header + 1 :], len(layout.names))
        return layout, iter([cells.where(cells != "")])
    with open_text(path, Bounds()) as stream:
        lines = list(islice(stream, _PROBE_ROWS))
    separator = next((mark for mark in "\t;, " if 2 * sum(mark in line for line in lines) > _count(lines)), ",")
    grid = []
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        limits.MATRIX_COLUMNS.check(len(row))
        grid.append([cell.strip() for cell in row])
    layout = _layout(path.name, grid)
    if separator == ";":
        _refuse_thousands(path.name, grid, layout)
    return layout, _chunks(path, separator, layout)


def _cells(rows: Grid, width: int) -> pd.DataFrame:
    return pd.DataFrame([row[:width] + [""] * (width - len(row)) for row in rows], dtype=object)


def _count(lines: list[str]) -> int:
    return sum(bool(line.strip()) for line in lines)


def _chunks(path: Path, separator: str, layout: _Layout) -> Iterator[pd.DataFrame]:
    bounds = Bounds(limits.MATRIX_BYTES, limits.MATRIX_ROWS, limits.MATRIX_VALUES, len(layout.values))
    with _reading(path), open_text(path, bounds) as stream:
        yield from pd.read_csv(
            stream,
            sep=separator,
            skiprows=layout.header + 1,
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


def _layout(source: str, grid: Grid) -> _Layout:
    """The header is the first row that is nearly as full as the fullest. Its names may all be numbers."""
    filled = [0 if row and row[0].startswith("# ") else sum(map(bool, row)) for row in grid]
    header = next((index for index, count in enumerate(filled) if count >= max(0.6 * max(filled), 2)), len(grid))
    body = [row for row in grid[header + 1 :] if sum(map(bool, row)) > 1]
    if not body:
        raise InputError(f"{source} {_NO_MATRIX}")
    width = max(map(len, [grid[header], *body]))
    names = grid[header]
    limits.MATRIX_COLUMNS.check(width)
    if len(names) == width - 1 and all(row[-1] and len(row) == width for row in body):
        names = ["", *names]  # R writes no header for the row names
    names = names + [""] * (width - len(names))
    cells = _cells(body, width)
    used = [place for place in range(width) if names[place] or cells[place].any()]
    rest = [place for place in used[1:] if not _ANNOTATION.fullmatch(column_key(names[place]))]
    labels = [
        used[0],
        *(place for place in rest if _NAMING.fullmatch(column_key(names[place])) or _is_text(cells[place])),
    ]
    values = [place for place in rest if place not in labels]
    if not values:
        raise InputError(f"{source} has no column of numbers. It needs genes down and samples across.")
    late = [place for place in labels if place > values[0] and _NAMING.fullmatch(column_key(names[place]))]
    if late and _may_be_sample(names[used[0]], cells[used[0]]):
        raise InputError(
            f'{source}: "{names[used[0]]}" may be a sample, as the genes are named in a later column. Move '
            f'"{names[late[0]]}" to the front.'
        )
    if unnamed := [place + 1 for place in values if not names[place]]:
        raise InputError(f"{at_row(source, header + 1)}: column {unnamed[0]} has no name. Name its sample.")
    return _Layout(header, column_names(names), labels, values, "," if has_decimal_commas(cells[values]) else None)


def _may_be_sample(name: str, cells: pd.Series) -> bool:
    """Whether a first column could hold values, and not identifiers or row numbers."""
    is_named = any(pattern.fullmatch(column_key(name)) for pattern in (_NAMING, _NUMBERING))
    return not is_named and all(map(_NUMERIC.fullmatch, cells))


def _is_text(cells: pd.Series) -> bool:
    """Whether a column holds only words. A column that is NA throughout counts as a sample without values."""
    words = mark_missing(cells).dropna()
    return len(words) > 0 and not any(map(_NUMERIC.fullmatch, words))


def _refuse_thousands(source: str, grid: Grid, layout: _Layout) -> None:
    """Where semicolons separate cells, "1.200" may be over a thousand, unless another number shows otherwise."""
    rows = enumerate(grid[layout.header + 1 :], layout.header + 2)
    dotted = [(number, cell) for number, row in rows for cell in row[layout.values[0] :] if "." in cell]
    if dotted and not layout.decimal and all(_THOUSANDS.fullmatch(cell) for _, cell in dotted):
        raise InputError(
            f'{at_row(source, dotted[0][0])}: the point in "{dotted[0][1]}" may separate thousands. Save the numbers '
            "without thousands separators, or with commas between the cells."
        )


def _gene_rows(chunk: pd.DataFrame, layout: _Layout) -> pd.DataFrame:
    summary = chunk[layout.labels[0]].astype(str).str.fullmatch(_SUMMARY)
    return chunk[chunk[layout.values].notna().any(axis="columns") & ~summary]


def _numbers(source: str, chunk: pd.DataFrame, layout: _Layout) -> np.ndarray:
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
