"""The largest inputs that Trigone takes. docs/limits.md lists them, and a test keeps the two in step."""

import math
from dataclasses import dataclass

from trigone.core.faults import FileFault

MB, GB = 2**20, 2**30
_IN_BYTES = {"MB": MB, "GB": GB}
_SMALL_BYTES = 100 * MB  # an array that may be allocated on its header's word


@dataclass(frozen=True)
class Limit:
    """`most` of `unit`. Where the unit starts with MB or GB, what is checked against it is in bytes."""

    most: int
    unit: str
    advice: str

    def __str__(self) -> str:
        return f"{self.most:,} {self.unit}"

    @property
    def _scale(self) -> int:
        return _IN_BYTES.get(self.unit[:2], 1)

    @property
    def ceiling(self) -> int:
        """The most that passes `check`."""
        return self.most * self._scale

    def allows(self, found: float) -> bool:
        return found <= self.ceiling

    def check(self, found: float, *, so_far: bool = False) -> None:
        """Raise a `FileFault` if `found` is past the limit. With `so_far`, counting stopped before the file's end."""
        if not self.allows(found):
            shown = f"{math.ceil(found):,}" if self._scale == 1 else f"{math.ceil(10 * found / self._scale) / 10:,}"
            raise self.fault(f"at least {shown}" if so_far else shown)

    def fault(self, found: str = "") -> FileFault:
        """The refusal. Without `found`, all that is known is that the limit was passed."""
        most = f"{self.most:,}" if self._scale == 1 else f"{self.most:,} {self.unit[:2]}"
        return FileFault(f"has {found or f'over {self.most:,}'} {self.unit}, and the limit is {most}. {self.advice}")


_SPLIT = "Export each piece of tissue to a file of its own; a patient's images are pooled."
_TILE = "Save it as a tiled OME-TIFF."
_EACH_IMAGE = "Export each image to a table of its own."
_OWN_SAMPLES = "Keep only this study's samples."

SLIDE_SIDE = Limit(1_000_000, "px a side", _SPLIT)
SLIDE_LENGTH = Limit(
    160, "mm a side", "If its pixel size is wrong, give the true one with --mpp, or in the mpp column of images.csv."
)
SLIDE_PIECE = Limit(400_000_000, "pixels in one stored tile or strip", _TILE)
PICTURE = Limit(175_000_000, "pixels", _TILE)
MULTIPLEX_SIDE = Limit(500_000, "px a side", _SPLIT)
MULTIPLEX_PIECE = Limit(1, "GB in one compressed tile or strip", _TILE)
CHANNELS = Limit(1_000, "channels", "Export only the channels that you use, in one focal plane.")
IMC_VALUES = Limit(2_000_000_000, "values (pixels × channels)", "Export it in parts, each as a TIFF.")
IMC_TEXT = Limit(16, "GB of text", "Give the MCD file instead.")
MASK = Limit(400_000_000, "pixels", "Give a mask of one plane, of its image's size.")
MAP_VALUES = Limit(200_000_000, "values (tiles × classes)", "Make the map with a longer stride.")
FEATURE_VALUES = Limit(1_000_000_000, "values (patches × features)", "Encode fewer or larger patches.")
DECLARED = Limit(
    2_000, "bytes of array declared for each one stored", "It was barely begun. Export it again, or exclude it."
)

TABLE_BYTES = Limit(256, "MB unpacked", "Remove the columns that you do not use.")
TABLE_ROWS = Limit(5_000_000, "rows", "Remove the rows that you do not use.")
TABLE_COLUMNS = Limit(100_000, "columns", "Remove the columns that you do not use.")
TABLE_CELLS = Limit(50_000_000, "cells (rows × columns)", "Remove the rows and columns that you do not use.")
WORKBOOK_CELLS = Limit(
    20_000_000,
    "cells from A1 to the last value",
    "Delete any stray value far below or beside the table (Ctrl+End goes there), or copy the table to a new workbook.",
)
LINE = Limit(16, "MB in one line", "It is no table, or its line breaks are lost. Export it again.")

CELL_TABLE_BYTES = Limit(64, "GB unpacked", _EACH_IMAGE)
CELL_TABLE_ROWS = Limit(50_000_000, "rows", _EACH_IMAGE)
CELL_TABLE_COLUMNS = Limit(25_000, "columns", "Export only the measurements that you use.")
CELL_TABLE_VALUES = Limit(2_000_000_000, "values (cells × columns used)", _EACH_IMAGE)
TYPE_MARKERS = Limit(1_000, "markers named in its cell types", "Name types by their markers alone, as in CD3+CD8-.")

MATRIX_BYTES = Limit(8, "GB unpacked", _OWN_SAMPLES)
MATRIX_ROWS = Limit(2_000_000, "rows", "Give a row for each gene.")
MATRIX_COLUMNS = Limit(5_000, "columns", "If they are genes, transpose it; if they are samples, keep this study's.")
MATRIX_VALUES = Limit(300_000_000, "values (genes × samples)", _OWN_SAMPLES)

ARCHIVE_BYTES = Limit(1_000, "GB unpacked", "Unpack it, and give the files themselves.")
ARCHIVE_FILES = Limit(100_000, "files", "Unpack it, and give the files themselves.")
GEOJSON_BYTES = Limit(500, "MB", "Export the annotations without the cells.")
GEOJSON_NESTING = Limit(100, "levels of nesting", "Export the annotations as a FeatureCollection.")

MODEL_CONFIG = Limit(16, "MB", "Copy the model's own config.json again.")


def check_declared(declared_bytes: int, stored_bytes: float) -> None:
    """Refuse a large array of which next to nothing is in the file. Deflate packs at most 1,032 bytes into one."""
    if declared_bytes > _SMALL_BYTES:
        DECLARED.check(declared_bytes / max(stored_bytes, 1))
