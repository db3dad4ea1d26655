"""Reading gene sets from GMT files, and the short lists that accompany a signature matrix."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trigone.core import limits
from trigone.core.errors import InputError
from trigone.core.text import name_words
from trigone.io.extra_rows import TOTAL
from trigone.io.gene_names import SYMBOL_COLUMNS, refuse_dates, without_placeholders
from trigone.io.grid import largest_grid
from trigone.io.header import column_key
from trigone.io.packed import Bounds, open_text, reading_table
from trigone.io.table import read_text_table
from trigone.io.values import at_row, parse_numbers
from trigone.io.workbook import PADDING

ONTOLOGIES = {"bp": "Biological process", "cc": "Cellular component", "mf": "Molecular function"}
_PREFIXES = {f"GO{letters.upper()}_": title for letters, title in ONTOLOGIES.items()}  # MSigDB's
_IDENTIFIERS = re.compile(r".*id|ensembl.*|entrez.*|gene")


@dataclass(frozen=True)
class GeneSet:
    """A gene set: its name (`term`), its description and its genes."""

    term: str
    description: str
    genes: tuple[str, ...]


def read_gmt(path: Path | str) -> dict[str, list[GeneSet]]:
    """Read the gene sets of a GMT file, grouped by ontology.

    The ontology comes from MSigDB's prefix of a term (`GOBP_`, `GOCC_` or `GOMF_`), or else from the file's name.
    Rows with the same term are joined into one set.

    Parameters
    ----------
    path : str or Path
        The file, which may be gzipped. Each row has a term, a description and the genes, separated by tabs.

    Returns
    -------
    dict of str to list of GeneSet
        The sets under "Biological process", "Cellular component" or "Molecular function". Sets of no known ontology
        are under the file's name without its suffix. Each set has `term`, `description` and `genes`.
    """
    path = Path(path)
    described: dict[str, str] = {}
    members: dict[str, list[str]] = {}
    for number, line in enumerate(_lines(path), 1):
        term, *rest = (cell.strip(f'{PADDING}"') for cell in line.split("\t"))
        if not term or term.startswith("#"):
            continue
        if not rest:
            raise InputError(
                f"{path.name}, row {number}: there is no tab. A row of a GMT file has a name, a description and "
                "the genes, with tabs between them."
            )
        described[term] = _description(term, rest[0])
        members.setdefault(term, []).extend(gene.partition(",")[0] for gene in rest[1:] if gene)  # Enrichr adds ",1.0"
    if not any(members.values()):
        raise InputError(f"{path.name} holds no gene set. Download it again.")
    file_title = _title(path.name)
    found: dict[str, list[GeneSet]] = {}
    for term, genes in members.items():
        ontology = _PREFIXES.get(term[:5], file_title)
        found.setdefault(ontology, []).append(GeneSet(term, described[term], tuple(genes)))
    return found


def _lines(path: Path) -> list[str]:
    with (
        reading_table(path, "cannot be read as text ({}). Download it again."),
        open_text(path, Bounds(limits.TABLE_BYTES, limits.TABLE_ROWS)) as stream,
    ):
        return stream.read().splitlines()


def _title(file: str) -> str:
    words = name_words(file)
    known = (title for letters, title in ONTOLOGIES.items() if letters in words or column_key(title) in "".join(words))
    return next(known, file.removesuffix(".gz").removesuffix(".gmt"))


def _description(term: str, given: str) -> str:
    if given and given.lower() != "na" and "://" not in given:
        return given
    return term[5:].replace("_", " ").lower() if term[:5] in _PREFIXES else term


def read_gene_list(path: Path) -> list[str]:
    """The first cell of each row."""
    names = _columns(path)[0]
    refuse_dates(path.name, names)
    return list(names)


def read_scaling(path: Path) -> pd.Series:
    """Each cell type's mRNA content, from rows that hold a name and a number. There may be a header."""
    cells = _columns(path)
    is_number = cells[1].str.normalize("NFKC").str.fullmatch(r"[\d.,]+([eE][-+]?\d+)?")
    if not is_number.any():
        raise InputError(f"{path.name} has no number in its second column. Each row needs a cell type, then a number.")
    cells = cells[is_number.cummax() & ~cells[0].str.fullmatch(TOTAL)].drop_duplicates()
    twice = cells[0][cells[0].duplicated()]
    if len(twice):
        raise InputError(f'{at_row(path.name, twice.index[0])}: "{twice.iloc[0]}" has two values. Keep one.')
    numbers = parse_numbers(cells[1].rename("mRNA content"), source=path.name)
    return numbers.set_axis(list(cells[0]))


def _columns(path: Path) -> pd.DataFrame:
    """The first two columns of a table without a header, indexed by row."""
    grid = largest_grid(path)
    rows = {number: [*row, ""][:2] for number, row in enumerate(grid, 1) if row and row[0]}
    if not rows:
        raise InputError(f"{path.name} has nothing in its first column. Download it again.")
    return pd.DataFrame(list(rows.values()), list(rows), dtype=object)


def read_symbols(path: Path) -> dict[str, str]:
    """The symbol of each identifier, from a table with a column of symbols and any columns of identifiers."""
    table = read_text_table(path, missing=False)
    column = next((name for name in table if column_key(name) in SYMBOL_COLUMNS), None)
    if not column:
        raise InputError(f'{path.name} has no column "symbol". Give that name to the column of gene symbols.')
    table[column] = without_placeholders(table[column].dropna()).loc[lambda symbols: symbols != ""]
    refuse_dates(path.name, table[column].dropna())
    pairs = [table[[name, column]].dropna() for name in table if _IDENTIFIERS.fullmatch(column_key(name))]
    if not pairs:
        raise InputError(f'{path.name} has no column of identifiers. Name it "ensembl_id" or "entrez_id".')
    return {str(key).partition(".")[0]: symbol for pair in pairs for key, symbol in pair.to_numpy()[::-1]}
