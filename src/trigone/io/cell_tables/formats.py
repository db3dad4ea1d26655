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
from trigone.io.cell_tables.calls import calls_in, named_markers, of_type, yes_or_no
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
    calls: pd.DataFrame  # by marker
    typed: list[str] = field(default_factory=list)  # markers whose calls were read from the cells' types
    regions: dict[str, np.ndarray] = field(default_factory=dict)  # each image's positions in the tables
    patients: dict[str, str] = field(default_factory=dict)  # by region
    mpp: dict[str, float | None] = field(default_factory=dict)  # by region, where the table shows it


def has_table_suffix(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def is_cell_table(path: str | Path) -> bool:
    """Whether the file has a position for each of its rows. Only its start is read."""
    if not has_table_suffix(path := Path(path)):
        return False
    try:
        if _is_anndata(path):
            return layout_of(h5ad.describe_anndata(path)[0]) is not None
        head = read_head(path)
    except ImageError:
        return False
    return any(any(map(str.isdigit, str(x))) for x in head.sample[head.layout.x[0]])


def read_cell_table(path: str | Path, *, region: str = "", mpp: float | None = None) -> CellTable:
    """One image's cells, in µm. `region` picks it where the table has several; the file is parsed once for them all.

    `mpp` is the size in µm of the positions' unit. It is needed unless the table states µm or shows its pixel size.
    """
    path = Path(path)
    if _is_anndata(path) and not region and h5ad.describe_anndata(path)[1]:
        return h5ad.read_cells(path)
    whole = read_cell_file(path)
    region, layout = _choose(path, list(whole.regions), region), whole.layout
    mpp = whole.mpp.get(region) if mpp is None else mpp
    if (scale := 1.0 if layout.in_um else mpp) is None or not 0 < scale < np.inf:
        said = "are in pixels" if layout.in_um is False else "have no unit"
        raise ImageError(
            f"{path.name}: the positions {said}. Give the pixel size in µm in the mpp column of images.csv, or with "
            f"--mpp{'; write 1 if they are in µm already' * (layout.in_um is None)}."
        )
    rows = whole.regions[region]
    own = whole.cells.iloc[rows]
    cells = pd.DataFrame({"x_um": own["x"] * scale, "y_um": own["y"] * scale})
    if "area" in own:
        cells["area_um2"] = own["area"] * (1.0 if layout.area_in_um else scale**2)
    cells = pd.concat([cells, own.filter(["type", "compartment"]), whole.calls.iloc[rows].add_suffix("+")], axis=1)
    labels = _labels(path, own)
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
    if len(again := cells[cells["label"].duplicated()]):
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
        limits.CELL_TABLE_BYTES.check((status := path.stat()).st_size)
    return _read(path.resolve(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _read(path: Path, *stamp: int) -> CellFile:
    if not _is_anndata(path):
        head = read_head(path)
        return _understood(path, head.layout, read_rows(path, head), head.decimal, halo.analysis_inputs(head.sample))
    rows, matrix = (table.set_axis(pd.RangeIndex(1, len(table) + 1)) for table in h5ad.read_anndata(path))
    if not (layout := layout_of(list(rows.columns))):
        raise ImageError(f'{path.name} has no positions. Store them as obsm["spatial"].')
    if h5ad.describe_anndata(path)[1]:  # Trigone's own has other columns of yes and no
        layout = replace(layout, others=tuple(name for name in layout.others if name.endswith("+")))
    return _understood(path, layout, rows, None, {}, matrix)


def _understood(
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
        boxes, areas = (right - left + 1) * (bottom - top + 1), cells["area"].to_numpy()
        mpp = {name: halo.pixel_um(areas[at], boxes[at], inputs) for name, at in regions.items()}
    all_calls = pd.DataFrame(calls | typed, rows.index)
    return CellFile(layout, cells, intensities, all_calls, list(typed), regions, patients, mpp)


def _cells(path: Path, layout: Layout, rows: pd.DataFrame, decimal: Decimal | None) -> pd.DataFrame:
    cells = pd.DataFrame(index=rows.index)
    for axis, names in {"x": layout.x, "y": layout.y}.items():
        cells[axis] = sum(numbers(path, rows[name], decimal) for name in names) / len(names)
        if len(lost := cells.index[~np.isfinite(cells[axis])]):
            raise ImageError(
                f'{path.name}, row {lost[0]}: "{names[0]}" is blank or infinite. Every row must be a cell with a '
                "position; remove totals, and give the cells' table in place of a summary."
            )
    if layout.area:
        cells["area"] = numbers(path, rows[layout.area], decimal)
    if layout.label and _are_whole(labels := pd.to_numeric(rows[layout.label], errors="coerce")):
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
    """The intensities and the calls, each by marker."""
    values = {
        dyes.get(header_key(key), key): numbers(path, rows[name], decimal) for key, name in layout.intensities.items()
    }
    calls = {}
    for marker, name in layout.calls.items():
        if (own := yes_or_no(rows[name])) is None or rows[name].hasnans:
            raise ImageError(f'{path.name}: "{name}" holds something other than 0 and 1. Export the table again.')
        calls[dyes.get(header_key(marker), marker)] = own
    for name in layout.others:
        if found := calls_in(name, rows[name]):
            calls |= found
        elif rows[name].dtype.kind in "iuf" or rows[name].head(50).astype(str).str.fullmatch(r"[-\d.,]+").any():
            values[name] = numbers(path, rows[name], decimal)
    return {marker: column for marker, column in values.items() if column.notna().any()}, calls


def _regions(path: Path, layout: Layout, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """An image is a combination of the columns that name images or patients. One column names it, if that is enough."""
    names = [name for name in layout.images if rows[name].notna().any()]
    if (
        header_key(region := layout.compartment or "") == "region"
        and rows[region].astype(str).str.contains(r"\d").all()
    ):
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
