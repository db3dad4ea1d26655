"""Reading gene identifiers and symbols, and detecting names that a spreadsheet has turned into dates."""

import re

import pandas as pd

from trigone.core.errors import InputError
from trigone.core.text import counted, quoted
from trigone.io.header import column_key
from trigone.io.values import SPREADSHEET_ERROR, at_row

ENSEMBL = r"(ENS[A-Z]*G\d+)(?:\.\d+)?(?:_PAR_Y)?"
SYMBOL_COLUMNS = ("symbol", "genesymbol", "hugosymbol", "hgncsymbol", "genename", "externalgenename")
_DATE = re.compile(
    r"\d\d?[-/ .] ?[^\W\d_]{3,5}\.?([-/ ]\d{2,4})?"  # 1-Mar
    r"|(Feb|Mar|Apr|Sep|Oct|Nov|Dec)[- ]\d\d?(,? \d{4})?"  # Sep-02
    r"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}( .*)?|\d\d?月\d\d?日"
)
_NO_NAME = re.compile(rf"-+|{SPREADSHEET_ERROR.pattern}", re.IGNORECASE)
_DAY_NUMBER = re.compile(r"(3[6-9]|4\d)\d{3}")  # how a spreadsheet stores the dates of 1998 to 2036


def refuse_dates(source: str, names: pd.Series) -> None:
    """Raise if any of `names` (indexed by row) is a date. None is repaired: 1-Mar may be MARC1 or MARCH1."""
    is_date = names.str.fullmatch(_DATE)
    if names.str.isdecimal().mean() < 0.05:  # otherwise they are Entrez identifiers
        is_date |= names.str.fullmatch(_DAY_NUMBER)
    dates = names[is_date]
    if len(dates):
        raise InputError(
            f"{at_row(source, dates.index[0])}: Excel has turned {counted(len(dates), 'gene name')} into dates "
            f"({quoted(dates, 3)}), as it does with SEPT2 and MARCH1. Use the file as it was before Excel saved it, "
            "or import the names as text."
        )


def without_placeholders(names: pd.Series) -> pd.Series:
    """`names` with "" for a dash or a spreadsheet's error, which stand for no name. "NA" may be a gene."""
    marked = names[names.str.startswith(("-", "#"))]
    return names.mask(names.isin([name for name in set(marked) if _NO_NAME.fullmatch(name)]), "")


def split_names(source: str, labels: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each row's identifier and its symbol, which is empty where unknown, from the text columns of a matrix.

    The identifier is Ensembl's without its version, or else the symbol, or else what the first column holds.
    """
    labels = labels.apply(without_placeholders)
    nothing = pd.Series("", labels.index, dtype=object)
    ensembl = next((labels[name] for name in labels if _mostly(labels[name], f".*{ENSEMBL}.*")), nothing)
    named = [name for name in labels if column_key(name) in SYMBOL_COLUMNS]
    candidates = (labels[name] for name in (*named, *labels))
    symbols = next((cells for cells in candidates if not _mostly(cells, rf"{ENSEMBL}|\d+")), nothing)
    refuse_dates(source, symbols)
    # As in "ENSG00000141510.18|TP53" and "TP53|7157", with "?" for no symbol.
    symbols = symbols.str.replace(rf"[|_:]?{ENSEMBL}[|_:]?|^\?.*|\|\d+$", "", regex=True)
    ids = ensembl.str.extract(ENSEMBL, expand=False).where(lambda found: found.notna(), symbols)
    for _, cells in labels.items():
        ids = ids.where(ids != "", cells)
    return ids, symbols


def _mostly(cells: pd.Series, pattern: str) -> bool:
    filled = cells[cells != ""].head(500)
    return bool(filled.empty or filled.str.fullmatch(pattern).mean() > 0.5)
