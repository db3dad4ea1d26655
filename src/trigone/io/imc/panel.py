"""The panel: which marker is on which channel, in steinbock's layout or the older one of the IMC pipeline."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from trigone.core.errors import InputError, raise_if_problems
from trigone.core.stored import KeyFields
from trigone.io.header import column_key, find_columns
from trigone.io.imc.stack import METAL_TAG, metal_in
from trigone.io.table import read_text_table
from trigone.io.values import SPREADSHEET_ERROR

_COLUMNS = {
    "channel": ("channel", "Metal Tag"),
    "name": ("name", "Target"),
    "keep": ("keep", "full"),
    "deepcell": ("deepcell",),
    "cellpose": ("cellpose",),
    "cluster": ("cluster",),
}
_SWITCHES = {"1": True, "true": True, "yes": True, "y": True, "0": False, "false": False, "no": False, "n": False}
_ROLES = {"": "", "0": "", "1": "nuclear", "2": "membrane"}


@dataclass(frozen=True)
class Channel:
    channel: str
    name: str
    keep: bool = True
    role: str = ""  # in segmentation: "nuclear", "membrane" or ""
    cluster: bool | None = None  # None leaves it to Trigone

    key_fields: ClassVar[KeyFields] = ("channel", "name", "keep", "role", "cluster")


@dataclass(frozen=True)
class Panel:
    rows: tuple[Channel, ...]

    key_fields: ClassVar[KeyFields] = ("rows",)

    @property
    def kept(self) -> tuple[Channel, ...]:
        return tuple(row for row in self.rows if row.keep)

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(row.name for row in self.kept)


def read_panel(path: Path) -> Panel:
    """Read a panel. One `InputError` lists all its problems. A channel without a name is named after its metal."""
    cells = read_text_table(path, expect=[name for names in _COLUMNS.values() for name in names], missing=False)
    found = find_columns(cells.columns, _COLUMNS)
    if not (found["channel"] and found["name"]):
        raise InputError(f'{path.name} needs the columns "channel" and "name". `trigone init` drafts a panel.')
    table = pd.DataFrame({key: cells[name] if name else None for key, name in found.items()}, dtype=object)
    table = table.where(table.notna(), "")
    table["channel"] = [metal_in(text) if METAL_TAG.fullmatch(text) else text for text in table["channel"]]
    table["name"] = table["name"].where(table["name"] != "", table["channel"])
    for key in ("keep", "deepcell", "cellpose", "cluster"):
        table[key] = table[key].str.casefold().str.replace(r"[.,]0+$|^(na|nan|n/a)$", "", regex=True)
    role = "deepcell" if (table["deepcell"] != "").any() else "cellpose"
    table["keep"] = table["keep"] if found["keep"] else "1"
    raise_if_problems(_problems(path.name, table, role))
    rows = (
        Channel(row["channel"], row["name"], _SWITCHES[row["keep"]], _ROLES[row[role]], _SWITCHES.get(row["cluster"]))
        for row in table.to_dict("records")
    )
    panel = Panel(tuple(rows))
    if not panel.kept:
        raise InputError(f"{path.name} keeps no channel. Write 1 in the keep column for each marker.")
    return panel


def _problems(file: str, table: pd.DataFrame, role: str) -> Iterator[str]:
    first_with: dict[tuple[str, str], object] = {}
    for number, row in table.to_dict("index").items():
        at = f"{file}, row {number}:"
        if not row["channel"]:
            yield f"{at} the channel is blank. Give its metal, such as Ir191."
            continue
        unique_keys = ("channel", "name") if _SWITCHES.get(row["keep"]) else ("channel",)
        for key in unique_keys:
            if SPREADSHEET_ERROR.fullmatch(row[key]):
                yield f'{at} the {key} is "{row[key]}", a spreadsheet\'s error. Correct it.'
                continue
            other = first_with.setdefault((key, column_key(re.sub(r"(?<=\d) (?=\d)", ".", row[key]))), number)
            if other != number:
                yield f'{at} row {other} has the {key} "{row[key]}" too. Give each its own.'
        switch_keys = ("keep", "cluster") if row["cluster"] else ("keep",)
        for key in switch_keys:
            if row[key] not in _SWITCHES:
                yield f'{at} {key} is "{row[key]}". Write 1 or 0.'
        if row[role] not in _ROLES:
            yield f'{at} {role} is "{row[role]}". Write 1 for a nuclear channel, 2 for a membrane channel, or nothing.'


def panel_table(panel: Panel) -> pd.DataFrame:
    """The panel in steinbock's layout."""
    groups = {"nuclear": "1", "membrane": "2", "": ""}
    rows = [(row.channel, row.name, int(row.keep), groups[row.role]) for row in panel.rows]
    return pd.DataFrame(rows, columns=["channel", "name", "keep", "deepcell"])
