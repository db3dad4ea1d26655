"""Which rows of a cell table are cells, and which image each belongs to."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core.errors import ImageError
from trigone.core.text import quoted
from trigone.io.cell_tables.layouts import Layout
from trigone.io.cell_tables.names import header_key

_NOT_CELLS = r"(path)?(annotation|tile|root)(object)?|tmacore(object)?|image"
_SUBCELLULAR = r"subcellular.*"


def text_of(column: pd.Series) -> pd.Series:
    """A column as categories of stripped text."""
    return column.astype("category").map(lambda value: str(value).strip(), na_action="ignore").astype("category")


def only_cells(path: Path, layout: Layout, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows without QuPath's annotations, tiles, TMA cores and subcellular spots.

    A detection is a nucleus, and so counts, only in an image that has no objects of the type "Cell". The
    columns of text must be categorical.
    """
    is_other = _matches(rows, layout.type, _SUBCELLULAR) | _matches(rows, layout.object_name, _SUBCELLULAR)
    if layout.object_type:
        is_other |= _matches(rows, layout.object_type, _NOT_CELLS)
        is_cell = _matches(rows, layout.object_type, "cell")
        images = [rows[name] for name in layout.images]
        has_cells = is_cell.groupby(images, dropna=False, observed=True).transform("any") if images else is_cell.any()
        is_other |= _matches(rows, layout.object_type, "detection") & has_cells
    else:  # before version 0.4
        is_other |= _matches(rows, layout.object_name, _NOT_CELLS)
        if layout.children:
            is_other |= rows[layout.children].notna() & ~_matches(rows, layout.object_name, "pathcellobject")
    if is_other.all():
        raise ImageError(
            f"{path.name} lists annotations or other objects, but no cells. Export the cells' measurements."
        )
    if not is_other.any():
        return rows
    cells = rows[~is_other]
    return cells.assign(**{name: cells[name].cat.remove_unused_categories() for name in layout.texts})


def _matches(rows: pd.DataFrame, column: str | None, pattern: str) -> pd.Series:
    if not column:
        return pd.Series(False, rows.index)
    values = rows[column].cat.categories
    return rows[column].isin([value for value in values if re.fullmatch(pattern, header_key(str(value)))])


def image_rows(path: Path, layout: Layout, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """The rows of each image, by its name.

    An image is a combination of values in the columns that name images or patients. If one of those columns is enough
    to tell the images apart, its value is the name.
    """
    names = [name for name in layout.images if rows[name].notna().any()]
    region = layout.compartment or ""
    if header_key(region) == "region" and rows[region].astype(str).str.contains(r"\d").all():
        names.append(region)  # "reg001" is an image, and "stroma" is not
    if not names:
        return {"": np.arange(len(rows))}
    keys = pd.DataFrame({name: text_of(rows[name]) for name in names})
    for name in names:
        if keys[name].hasnans:
            row = keys.index[keys[name].isna()][0]
            raise ImageError(f'{path.name}, row {row}: "{name}" is blank, so the cell is in no image. Fill it in.')
        if layout.tile:
            keys[name] = keys[name].map(lambda value: re.sub(layout.tile, "", value)).astype("category")
    groups = sorted(keys.groupby(names, observed=True).indices.values(), key=lambda at: at[0])
    firsts = keys.iloc[[at[0] for at in groups]].astype(str)
    enough = [name for name in sorted(names, key=lambda name: name == layout.patient) if firsts[name].is_unique]
    labels = firsts[enough[0]] if enough else firsts.agg("_".join, axis="columns")
    if not labels.is_unique:
        twice = labels[labels.duplicated()].iloc[0]
        raise ImageError(f'{path.name}: two images are both called "{twice}" by {quoted(names)}. Rename one.')
    return dict(zip(labels, groups, strict=True))
