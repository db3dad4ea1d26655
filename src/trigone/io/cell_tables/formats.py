"""Cell tables from QuPath, HALO, inForm and MCMICRO, AnnData files, and plain tables of positions and types."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core import limits
from trigone.core.cell_table import CellTable
from trigone.core.errors import ImageError
from trigone.core.faults import reading, require_file
from trigone.core.text import quoted
from trigone.io import h5ad
from trigone.io.cell_tables import halo
from trigone.io.cell_tables.calls import as_positivity, named_markers, of_type, positivity_in
from trigone.io.cell_tables.layouts import Layout, header_key, layout_of
from trigone.io.cell_tables.text import numbers, read_head, read_rows
from trigone.io.values import Decimal

SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".h5ad")


@dataclass(frozen=True)
class CellFile:
    """A whole file, in its own units. `cells` has x, y, and as far as is known label, area, type and compartment."""

    layout: Layout
    cells: pd.DataFrame
    intensities: pd.DataFrame
    calls: pd.DataFrame  # whether each cell is positive, by marker
    typed: list[str] = field(default_factory=list)  # markers whose positivity was read from the cells' types
    regions: dict[str, np.ndarray] = field(default_factory=dict)  # each image's positions in the tables
    patients: dict[str, str] = field(default_factory=dict)  # by region
    mpp: dict[str, float | None] = field(default_factory=dict)  # by region, where the table shows it


def has_table_suffix(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def is_cell_table(path: str | Path) -> bool:
    """Whether the file has a position for each of its rows. Only its start is read."""
    path = Path(path)
    if not has_table_suffix(path):
        return False
    try:
        if _is_anndata(path):
            return layout_of(h5ad.describe_anndata(path)[0]) is not None
        head = read_head(path)
    except ImageError:
        return False
    return any(any(map(str.isdigit, str(x))) for x in head.sample[head.layout.x[0]])


def read_cell_table(path: str | Path, *, region: str = "", mpp: float | None = None) -> CellTable:
    """Read the cells of one image from a table that Trigone or another program wrote.

    The last file is cached, so a table of several images is parsed only once.

    Parameters
    ----------
    path : str or Path
        An export of QuPath, HALO, inForm or MCMICRO, a plain table of positions (CSV or TSV, which may be gzipped),
        or an AnnData file (.h5ad).
    region : str, optional
        The image's name in the table. It is required if the table holds several images.
    mpp : float, optional
        The size in µm of one unit of the positions. It is required unless the positions are stated to be in µm, or
        the table shows its pixel size.

    Returns
    -------
    CellTable
        `cells` and `intensities` are DataFrames with a row for each cell. `cells` has `x_um` and `y_um`. Where the
        table gives them, it also has `area_um2`, `type`, `compartment`, and a boolean column such as `CD8+` for each
        marker that is classified as positive or negative. `intensities` has a column for each marker.
    """
    path = Path(path)
    if _is_anndata(path) and not region and h5ad.describe_anndata(path)[1]:
        return h5ad.read_cells(path)
    whole = read_cell_file(path)
    region = _choose(path, list(whole.regions), region)
    layout = whole.layout
    mpp = whole.mpp.get(region) if mpp is None else mpp
    scale = 1.0 if layout.in_um else mpp
    if scale is None or not 0 < scale < np.inf:
        said = "are in pixels" if layout.in_um is False else "have no unit"
        hint = "; write 1 if they are in µm already" if layout.in_um is None else ""
        raise ImageError(
            f"{path.name}: the positions {said}. Give the pixel size in µm in the mpp column of images.csv, or with "
            f"--mpp{hint}."
        )
    rows = whole.regions[region]
    image_cells = whole.cells.iloc[rows]
    cells = pd.DataFrame({"x_um": image_cells["x"] * scale, "y_um": image_cells["y"] * scale})
    if "area" in image_cells:
        cells["area_um2"] = image_cells["area"] * (1.0 if layout.area_in_um else scale**2)
    cells = pd.concat(
        [cells, image_cells.filter(["type", "compartment"]), whole.calls.iloc[rows].add_suffix("+")], axis=1
    )
    labels = _labels(path, image_cells)
    about = {"program": layout.program, "typed": whole.typed, "mpp": mpp}
    return CellTable(cells.set_axis(labels), whole.intensities.iloc[rows].set_axis(labels), about)


def _choose(path: Path, regions: list[str], region: str) -> str:
    if region in regions or (not region and len(regions) == 1):
        return region or regions[0]
    if regions == [""]:
        raise ImageError(f'{path.name} has no column that names images, so no "{region}". Clear its region.')
    fault = f'has no image "{region}"' if region else f"holds {len(regions):,} images"
    raise ImageError(f"{path.name} {fault}. In the region column of images.csv, name {quoted(regions, 4, last='or')}.")


def _labels(path: Path, cells: pd.DataFrame) -> pd.Index:
    if "label" not in cells:
        return pd.RangeIndex(1, len(cells) + 1, name="cell")
    again = cells[cells["label"].duplicated()]
    if len(again):
        raise ImageError(
            f"{path.name}, row {again.index[0]}: cell {again['label'].iloc[0]} occurs twice in one image. "
            'If the table holds several images, name them in a column "image".'
        )
    return pd.Index(cells["label"], name="cell")


def _is_anndata(path: Path) -> bool:
    return path.suffix.lower() == ".h5ad"


def read_cell_file(path: Path) -> CellFile:
    """All of a file's images. The last file is remembered for as long as it does not change."""
    with reading(path.name):
        require_file(path)
        status = path.stat()
        limits.CELL_TABLE_BYTES.check(status.st_size)
    return _read(path.resolve(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _read(path: Path, *stamp: int) -> CellFile:
    if not _is_anndata(path):
        head = read_head(path)
        return _interpret(path, head.layout, read_rows(path, head), head.decimal, halo.analysis_inputs(head.sample))
    rows, matrix = (table.set_axis(pd.RangeIndex(1, len(table) + 1)) for table in h5ad.read_anndata(path))
    if not (layout := layout_of(list(rows.columns))):
        raise ImageError(f'{path.name} has no positions. Store them as obsm["spatial"].')
    if h5ad.describe_anndata(path)[1]:  # Trigone's own file has boolean columns that are not markers
        layout = replace(layout, others=tuple(name for name in layout.others if name.endswith("+")))
    return _interpret(path, layout, rows, None, {}, matrix)


def _interpret(
    path: Path,
    layout: Layout,
    rows: pd.DataFrame,
    decimal: Decimal | None,
    inputs: dict[str, str],
    matrix: pd.DataFrame | None = None,
) -> CellFile:
    if rows.empty:
        raise ImageError(f"{path.name} has no cells. Export it again, or exclude it.")
    cells = _cells(path, layout, rows, decimal)
    values, calls = _markers(path, layout, rows, decimal, halo.dye_names(inputs))
    intensities = pd.DataFrame(values, rows.index, dtype=np.float32) if matrix is None else matrix
    types = cells["type"].cat.categories if "type" in cells else ()
    with reading(path.name):
        named = named_markers(types, list(intensities.columns))
    typed = {marker: of_type(cells["type"], [marker], named) for marker in named if marker not in calls}
    regions = _regions(path, layout, rows)
    patients = {name: str(rows[layout.patient].iloc[at[0]]).strip() for name, at in regions.items() if layout.patient}
    mpp = {}
    if layout.program == "HALO" and "area" in cells:
        left, right, top, bottom = (numbers(path, rows[name], decimal).to_numpy() for name in (*layout.x, *layout.y))
        boxes = (right - left + 1) * (bottom - top + 1)
        areas = cells["area"].to_numpy()
        mpp = {name: halo.pixel_um(areas[at], boxes[at], inputs) for name, at in regions.items()}
    all_calls = pd.DataFrame(calls | typed, rows.index)
    return CellFile(layout, cells, intensities, all_calls, list(typed), regions, patients, mpp)


def _cells(path: Path, layout: Layout, rows: pd.DataFrame, decimal: Decimal | None) -> pd.DataFrame:
    cells = pd.DataFrame(index=rows.index)
    for axis, names in {"x": layout.x, "y": layout.y}.items():
        cells[axis] = sum(numbers(path, rows[name], decimal) for name in names) / len(names)
        lost = cells.index[~np.isfinite(cells[axis])]
        if len(lost):
            raise ImageError(
                f'{path.name}, row {lost[0]}: "{names[0]}" is blank or infinite. Every row must be a cell with a '
                "position; remove totals, and give the cells' table in place of a summary."
            )
    if layout.area:
        cells["area"] = numbers(path, rows[layout.area], decimal)
    if layout.label:
        labels = pd.to_numeric(rows[layout.label], errors="coerce")
        if _are_whole(labels):
            cells["label"] = labels.astype("int64")
    for key, name in {"type": layout.type, "compartment": layout.compartment}.items():
        if name:
            cells[key] = _text(rows[name])
    return cells


def _are_whole(labels: pd.Series) -> bool:
    values = labels.to_numpy(float, na_value=np.nan)
    return bool(((abs(values) < 2**63) & (values == values.round())).all())


def _text(column: pd.Series) -> pd.Series:
    return column.astype("category").map(lambda value: str(value).strip(), na_action="ignore").astype("category")


def _markers(
    path: Path, layout: Layout, rows: pd.DataFrame, decimal: Decimal | None, dyes: dict[str, str]
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """The cells' intensities and whether they are positive, each by marker."""
    values = {
        dyes.get(header_key(key), key): numbers(path, rows[name], decimal) for key, name in layout.intensities.items()
    }
    calls = {}
    for marker, name in layout.calls.items():
        positive = as_positivity(rows[name])
        if positive is None or rows[name].hasnans:
            raise ImageError(f'{path.name}: "{name}" holds something other than 0 and 1. Export the table again.')
        calls[dyes.get(header_key(marker), marker)] = positive
    for name in layout.others:
        if found := positivity_in(name, rows[name]):
            calls |= found
        elif rows[name].dtype.kind in "iuf" or rows[name].head(50).astype(str).str.fullmatch(r"[-\d.,]+").any():
            values[name] = numbers(path, rows[name], decimal)
    return {marker: column for marker, column in values.items() if column.notna().any()}, calls


def _regions(path: Path, layout: Layout, rows: pd.DataFrame) -> dict[str, np.ndarray]:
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
    keys = pd.DataFrame({name: _text(rows[name]) for name in names})
    for name in names:
        if keys[name].hasnans:
            row = keys.index[keys[name].isna()][0]
            raise ImageError(f'{path.name}, row {row}: "{name}" is blank, so the cell is in no image. Fill it in.')
    groups = sorted(keys.groupby(names, observed=True).indices.values(), key=lambda at: at[0])
    firsts = keys.iloc[[at[0] for at in groups]].astype(str)
    enough = [name for name in sorted(names, key=lambda name: name == layout.patient) if firsts[name].is_unique]
    labels = firsts[enough[0]] if enough else firsts.agg("_".join, axis="columns")
    if not labels.is_unique:
        twice = labels[labels.duplicated()].iloc[0]
        raise ImageError(f'{path.name}: two images are both called "{twice}" by {quoted(names)}. Rename one.')
    return dict(zip(labels, groups, strict=True))
