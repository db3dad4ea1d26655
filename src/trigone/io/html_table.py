"""The tables of a web page, or of Excel 2003's XML, as rows of text. Databases export both under the name .xls."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from trigone.core import limits
from trigone.core.faults import FileFault
from trigone.io.workbook import PADDING

_ROWS, _CELLS = ("tr", "row"), ("td", "th", "cell")
_UNSEEN = ("script", "style", "comment")
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)T00:00:00(\.0+)?$")


def read_html_tables(text: str) -> dict[str, list[list[str]]]:
    """Each table, by its sheet's name or as "table 1". As in a workbook, a cell merged down fills each of its rows."""
    parser = _Parser()
    parser.feed(text)
    if parser.open:
        raise FileFault("is a web page or XML that ends inside a table. Export it again.")
    if not parser.tables:
        raise FileFault("is a web page or XML with no table in it. Open it in a spreadsheet and save it as .xlsx.")
    width = max((len(row) for rows in parser.tables.values() for row in rows), default=0)
    limits.TABLE_CELLS.check(width * sum(map(len, parser.tables.values())))  # short rows are about to be padded
    return parser.tables


@dataclass
class _Table:
    rows: list[list[str]] = field(default_factory=list)
    merged: dict[int, tuple[int, str]] = field(default_factory=dict)  # by column: the last row and the text
    pieces: list[str] | None = None  # of the cell that is open
    across: int = 1
    down: int = 1

    def start_row(self, number: int) -> None:
        self.end_row()
        number = max(number, len(self.rows) + 1)
        limits.TABLE_ROWS.check(number, so_far=True)
        self.rows += [[] for _ in range(number - len(self.rows))]

    def start_cell(self, column: int, across: int, down: int) -> None:
        self.end_cell()
        if not self.rows:
            self.start_row(1)
        limits.TABLE_COLUMNS.check(max(column, len(self.rows[-1]) + 1) + across - 1, so_far=True)
        self._fill_to(column - 1)
        self.pieces, self.across, self.down = [], across, down

    def end_cell(self) -> None:
        if self.pieces is None:
            return
        text = _MIDNIGHT.sub("", " ".join("".join(self.pieces).split()).strip(PADDING))
        for cell in [text] + [""] * (self.across - 1):
            if self.down > 1:
                self.merged[len(self.rows[-1])] = (len(self.rows) + self.down - 1, cell)
            self.rows[-1].append(cell)
        self.pieces = None

    def end_row(self) -> None:
        self.end_cell()
        if self.rows:
            self._fill_to(max(self.merged, default=-1) + 1)
        self.merged = {column: cell for column, cell in self.merged.items() if cell[0] > len(self.rows)}

    def _fill_to(self, width: int) -> None:
        """Extend the last row to `width`, and over any cells that are merged down into it."""
        row = self.rows[-1]
        while len(row) < width or len(row) in self.merged:
            row.append(self.merged.get(len(row), (0, ""))[1])


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[str, list[list[str]]] = {}
        self.open: list[_Table] = []
        self._sheet, self._unseen, self._cells = "", False, 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag = tag.removeprefix("ss:")
        given = {name.removeprefix("ss:"): value or "" for name, value in attrs}
        numbers = {name: int(value[:9]) for name, value in given.items() if value.isdecimal()}
        if tag in _UNSEEN:
            self._unseen = True
        elif tag == "worksheet":
            self._sheet = given.get("name", "")
        elif tag == "table":
            self.open.append(_Table())
            self.tables[self._sheet or f"table {len(self.tables) + 1}"] = self.open[-1].rows
        elif tag in ("br", "p", "div"):
            self.handle_data(" ")
        elif self.open and tag in _ROWS:
            self._count(max(numbers.get("index", 0) - len(self.open[-1].rows), 1))
            self._count(max(self.open[-1].merged, default=0))
            self.open[-1].start_row(numbers.get("index", 0))
        elif self.open and tag in _CELLS:
            across = numbers.get("colspan") or numbers.get("mergeacross", 0) + 1
            down = numbers.get("rowspan") or numbers.get("mergedown", 0) + 1
            table = self.open[-1]
            self._count(across + max(numbers.get("index", 0) - len(table.rows[-1] if table.rows else ()), 0))
            table.start_cell(numbers.get("index", 0), across, down)

    def handle_endtag(self, tag: str) -> None:
        tag = tag.removeprefix("ss:")
        if tag in _UNSEEN:
            self._unseen = False
        elif self.open and tag == "table":
            self.open.pop().end_row()
        elif self.open and tag in _CELLS:
            self.open[-1].end_cell()

    def handle_data(self, data: str) -> None:
        if self.open and not self._unseen and (pieces := self.open[-1].pieces) is not None:
            pieces.append(data)

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.handle_data(data.removeprefix("CDATA["))

    def _count(self, cells: int) -> None:
        """Count cells before they are made, since one tag can stand for any number of them."""
        self._cells += cells
        limits.TABLE_CELLS.check(self._cells, so_far=True)
