"""An IMC image beside maps of its cell types and neighbourhoods. Drawn with Pillow, as a study has many."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice

import numpy as np
import pandas as pd
from PIL import Image, ImageColor, ImageDraw

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.cell_table import CellTable, positions_um
from trigone.render.colours import COMPARTMENT_PALETTES, GROUP_COLOURS
from trigone.render.slide_overview import INK, draw_scale_bar, font

_PANEL_PX, _GAP_PX, _LINE_PX, _MOST_ENTRIES = 560, 16, 22, 40
_CELL_RADIUS_UM = 4.0


def type_colours(compartments: Mapping[str, str], types: Sequence[str]) -> dict[str, str]:
    """One colour for each type in every picture and figure, given the study's types in their order.

    The colours are from the schemes of Okabe and Ito and of Paul Tol. Those of tumour and stroma are muted, so that
    immune cells stand out.
    """
    palettes = {compartment: cycle(colours) for compartment, colours in COMPARTMENT_PALETTES.items()}
    return {name: next(palettes[compartments[name]]) for name in types}


def channels_picture(nuclear: Floats, membrane: Floats, acquired: Mask, mpp: float) -> Image.Image:
    """Nuclei in blue and membranes in amber, both given from 0 to 1; grey where nothing was acquired."""
    light = np.stack([plane / (np.quantile(plane[::3, ::3], 0.995) + 1e-6) for plane in (nuclear, membrane)], -1)
    colours = np.minimum(light, 1) @ np.array([[40, 110, 255], [255, 175, 0]], np.float32)
    pixels = np.where(acquired[..., None], np.minimum(colours, 255), 128).astype(np.uint8)
    size, um_per_px = _fitted(nuclear.shape[1] * mpp, nuclear.shape[0] * mpp)
    page = Image.new("RGB", (max(size[0], 240), size[1] + 34), "white")
    page.paste(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
    draw_scale_bar(ImageDraw.Draw(page), 0, size[1] + 14, um_per_px)
    return page


def cells_overview(
    title: str, table: CellTable, mask: Integers | None, channels: Image.Image | None, compartments: Mapping[str, str]
) -> Image.Image:
    """Draw an image's overview. `table` is sorted by label. Without a mask, each cell is a dot."""
    rows, um_per_px = _rows_of_dots(table.cells) if mask is None else _rows_of_mask(table, mask)
    types, neighbourhoods = table.cells["type"], table.cells["neighbourhood"]
    maps = [
        ("Cell types", types, list(type_colours(compartments, list(types.cat.categories)).values()), ""),
        (
            "Neighbourhoods",
            neighbourhoods,
            list(islice(cycle(GROUP_COLOURS), len(neighbourhoods.cat.categories))),
            "CN",
        ),
    ]
    shown = min(max(len(column.cat.categories) for _, column, _, _ in maps), _MOST_ENTRIES)
    top = 2 * _GAP_PX + 46
    step = max(rows.shape[1], 280) + _GAP_PX
    below = top + len(rows) + 44
    first = 0 if channels is None else 1
    page = Image.new("RGB", (_GAP_PX + (first + 2) * step, below + -(-shown // 2) * _LINE_PX + _GAP_PX), "white")
    draw = ImageDraw.Draw(page)
    draw.text((_GAP_PX, _GAP_PX), title, INK, font(22))
    if channels:
        draw.text((_GAP_PX, top - 26), "Nuclei (blue), membranes (amber)", INK, font(16))
        page.paste(channels, (_GAP_PX, top))
    for place, (heading, column, colours, prefix) in enumerate(maps, first):
        palette = np.array([*map(ImageColor.getrgb, colours), (255, 255, 255)], np.uint8)
        x = _GAP_PX + place * step
        page.paste(Image.fromarray(palette[np.append(column.cat.codes, -1)[rows]]), (x, top))
        draw.text((x, top - 26), heading, INK, font(16))
        draw_scale_bar(draw, x, top + len(rows) + 14, um_per_px)
        _draw_legend(draw, [f"{prefix}{name}" for name in column.cat.categories], colours, (x, below), step // 2)
    return page


def _fitted(width_um: float, height_um: float) -> tuple[tuple[int, int], float]:
    um_per_px = max(width_um, height_um) / _PANEL_PX
    return (max(round(width_um / um_per_px), 1), max(round(height_um / um_per_px), 1)), um_per_px


def _rows_of_mask(table: CellTable, mask: Integers) -> tuple[Integers, float]:
    """The row of the cell under each pixel of a panel, or −1."""
    size, um_per_px = _fitted(*(side * table.about["mpp"] for side in mask.shape[::-1]))
    y, x = (((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(size[::-1], mask.shape, strict=True))
    labels = mask[np.ix_(y, x)]
    return np.where(labels > 0, np.searchsorted(table.cells.index, labels), -1), um_per_px


def _rows_of_dots(cells: pd.DataFrame) -> tuple[Integers, float]:
    xy = positions_um(cells)
    xy = xy - xy.min(axis=0) + _CELL_RADIUS_UM
    size, um_per_px = _fitted(*(xy.max(axis=0) + _CELL_RADIUS_UM))
    rows = Image.new("I", size, -1)
    draw = ImageDraw.Draw(rows)
    for row, centre in enumerate((xy / um_per_px).tolist()):
        draw.circle(centre, max(_CELL_RADIUS_UM / um_per_px, 1), row)
    return np.asarray(rows), um_per_px


def _draw_legend(
    draw: ImageDraw.ImageDraw, names: Sequence[str], colours: Sequence[str], corner: tuple[int, int], column_px: int
) -> None:
    for place, (name, colour) in enumerate(zip(names[:_MOST_ENTRIES], colours, strict=False)):
        x, y = corner[0] + place % 2 * column_px, corner[1] + place // 2 * _LINE_PX
        draw.rectangle((x, y, x + 15, y + 15), colour)
        draw.text((x + 22, y - 1), " ".join(name.split())[: (column_px - 24) // 8], INK, font(15))
