"""An image's cells, as the page needs them: positions and columns of all cells, and outlines of those in view."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trigone.cells.drawing import Outlines
from trigone.core.cell_table import CellTable
from trigone.core.errors import InputError
from trigone.mif.report.overview import AREA_COLOURS
from trigone.modality.results import ImageResults
from trigone.render.colours import NEGATIVE, plain_colours

MOST_OUTLINES = 12_000
_GROUPINGS = ("type", "compartment", "cluster", "neighbourhood", "region")


class Cells:
    """One image's cells. `version` identifies the file that was read, so that the page never mixes two runs."""

    def __init__(self, results: ImageResults, table: CellTable, version: str) -> None:
        self._results, self.table, self.version = results, table, version
        self.xy_um = table.xy_um

    def describe(self) -> dict[str, Any]:
        cells = self.table.cells
        colours = self._results.marker_colours(self.table)
        groupings = [name for name in cells if name in _GROUPINGS or name.endswith("+")]
        return {
            "version": self.version,
            "count": len(cells),
            "groupings": {name: self._legend(name) for name in sorted(groupings, key=lambda name: name != "type")},
            "markers": [{"name": name, "colour": colours.get(name, (255, 220, 0))} for name in self.table.intensities],
        }

    def _grouped(self, name: str) -> pd.Categorical:
        if name not in self.table.cells:
            raise InputError(f'The cells have no "{name}".')
        column = self.table.cells[name]
        if name.endswith("+"):
            return pd.Categorical.from_codes(column.fillna(False).astype(np.int8), ["negative", "positive"])
        return pd.Categorical(column)

    def _legend(self, grouping: str) -> list[dict[str, Any]]:
        names = [str(name) for name in self._grouped(grouping).categories]
        colours = plain_colours(names)
        if grouping == "type":
            colours = self._results.cell_colours(self.table)
        elif grouping == "region":
            colours = {name: AREA_COLOURS.get(name, (90, 90, 90)) for name in names}
        elif grouping.endswith("+"):
            colours = {
                "negative": NEGATIVE,
                "positive": self._results.marker_colours(self.table).get(grouping[:-1], (255, 220, 0)),
            }
        return [{"name": name, "colour": colours[name]} for name in names]

    def codes(self, grouping: str) -> bytes:
        """Each cell's index in the grouping's legend, or −1."""
        return self._grouped(grouping).codes.astype("<i4").tobytes()

    def values(self, marker: str) -> bytes:
        if marker not in self.table.intensities:
            raise InputError(f'The cells have no "{marker}".')
        return self.table.intensities[marker].to_numpy("<f4").tobytes()

    def one(self, row: int) -> dict[str, Any]:
        if not 0 <= row < len(self.xy_um):
            raise InputError(f"There is no cell in row {row}.")
        about, values = (json_values(table.iloc[row]) for table in (self.table.cells, self.table.intensities))
        return {
            "label": str(self.table.cells.index[row]),
            "about": dict(zip(self.table.cells, about, strict=True)),
            "values": list(zip(self.table.intensities, values, strict=True)),
        }

    @cached_property
    def _outlines(self) -> Outlines:
        return self._results.cell_outlines(self.table)

    def outlines(self, box_um: Sequence[float]) -> dict[str, list]:
        """The rows of the cells in a box (left, top, right, bottom), and each one's corners as x, y, x, y…"""
        rows = np.flatnonzero(((self.xy_um >= box_um[:2]) & (self.xy_um <= box_um[2:])).all(axis=1))[:MOST_OUTLINES]
        return {"rows": rows.tolist(), "rings": [ring.ravel().round(2).tolist() for ring in self._outlines(rows)]}


def json_values(values: pd.Series) -> list[Any]:
    """The values as Python objects for JSON. NaN and infinity become None."""
    items = (value.item() if isinstance(value, np.generic) else value for value in values.tolist())
    return [None if pd.isna(value) or value in (np.inf, -np.inf) else value for value in items]
