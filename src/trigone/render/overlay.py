"""A network's saliency or attention over the image that it belongs to."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from trigone.core.arrays import Pixels
from trigone.core.overlay import Overlay
from trigone.core.tissue import class_colours
from trigone.core.tissue_map import TissueMap
from trigone.render.slide_overview import INK, PANEL_PX, draw_scale_bar, font

_SALIENT = 0.7  # the top 30% of the range is shown in full colour
_GAP_PX = 12


@dataclass(frozen=True)
class Backdrop:
    pixels: Pixels
    pixel_um: float
    origin_um: tuple[float, float] = (0.0, 0.0)


def segmentation_backdrop(tissue_map: TissueMap) -> Backdrop:
    colours = np.array([*class_colours(tissue_map.classes), (0, 0, 0)], np.uint8)
    return Backdrop(colours[tissue_map.labels], tissue_map.stride_um, (tissue_map.margin_um,) * 2)


def draw_overlay(overlay: Overlay, backdrop: Backdrop | None) -> Image.Image:
    """The backdrop alone, and beside it with the overlay. Without a backdrop, the overlay on white."""
    from matplotlib import colormaps

    frame = backdrop or Backdrop(
        np.full((*overlay.values.shape, 3), 255, np.uint8), overlay.pixel_um, overlay.origin_um
    )
    um_per_px = max(frame.pixels.shape[:2]) * frame.pixel_um / PANEL_PX
    height, width = (max(round(side * frame.pixel_um / um_per_px), 1) for side in frame.pixels.shape[:2])
    plain = np.asarray(Image.fromarray(frame.pixels).resize((width, height), Image.Resampling.NEAREST))
    x, y = ((own - other) / overlay.pixel_um for own, other in zip(frame.origin_um, overlay.origin_um, strict=True))
    scale = um_per_px / overlay.pixel_um
    placed = Image.fromarray(overlay.values.astype(np.float32)).transform(
        (width, height), Image.Transform.AFFINE, (scale, 0, x, 0, scale, y), fillcolor=float("nan")
    )
    values = np.asarray(placed)[..., None]
    if overlay.name == "saliency":
        mixed = np.where(values >= _SALIENT, plain, 0.2 * plain + 204)
        key = "In full colour: the top 30% of saliency"
    else:
        heat = colormaps["viridis"](np.nan_to_num(values[..., 0]), bytes=True)[..., :3]
        mixed = np.where(np.isnan(values), plain, 0.3 * plain + 0.7 * heat)
        key = f"{overlay.name.capitalize()}: purple is none, yellow is most"
    panels = [mixed.astype(np.uint8)]
    if backdrop is not None:
        panels.insert(0, plain)
    page = Image.new("RGB", (max(len(panels) * (width + _GAP_PX) + _GAP_PX, 620), height + 56), "white")
    for index, panel in enumerate(panels):
        page.paste(Image.fromarray(panel), (_GAP_PX + index * (width + _GAP_PX), _GAP_PX))
    draw = ImageDraw.Draw(page)
    draw_scale_bar(draw, _GAP_PX, height + 32, um_per_px)
    draw.text((page.width - _GAP_PX, height + 26), key, INK, font(15), anchor="ra")
    return page


def patch_sheet(patches: Pixels) -> Image.Image:
    """Patches in a row."""
    framed = np.pad(patches, ((0, 0), (2, 2), (2, 2), (0, 0)), constant_values=255)
    return Image.fromarray(np.concatenate(list(framed), axis=1))
