"""Finding the tissue on a slide's thumbnail.

Both stains absorb green more than red or blue, however pale they are. Glass, dust and shadows are neutral, and pen
has other hues. Tissue is therefore found by its hue, relative to the slide's own glass. Otsu's threshold on brightness
is not used, because it loses fat and keeps pen marks.
"""

import cv2
import numpy as np

from trigone.core.arrays import Floats, Mask, Pixels

DETECTION_MPP = 16.0
_GLASS_NOISE = 6  # grey levels

_CLEAR_STAIN, _FAINT_STAIN = 0.04, 0.008  # green's optical density over the mean of red's and blue's
_FAINT_TEXTURE = 0.004  # fat has membranes; tinted glass has none
_FAT_CELL_UM = 170
_SMALLEST_PIECE_UM2, _SMALLEST_FAINT_PIECE_UM2 = 100**2, 300**2
_PEN_WIDTH_UM = 80  # anything narrower with a pen's colour is blood, pigment or margin ink


def find_tissue(thumbnail: Pixels, mpp: float) -> tuple[Mask, Mask]:
    """Which pixels are tissue, and which are pen. `mpp` is the thumbnail's, best near `DETECTION_MPP`."""
    glass = _glass_colour(thumbnail)
    red, green, blue = (_density(thumbnail[..., channel], glass[channel]) for channel in range(3))
    texture = _blur(np.abs(green - _blur(green, 1)), 1.5)
    pen, warmest = _find_pen(_blur(red, 0.7), _blur(green, 0.7), _blur(blue, 0.7), texture, mpp)
    stain = np.where(pen | (green < blue), 0, green - (red + blue) / 2)
    clear = stain > _CLEAR_STAIN
    faint = (_blur(np.minimum(stain, _CLEAR_STAIN), 1.5) > _FAINT_STAIN) & (texture > _FAINT_TEXTURE)
    stained = clear | (faint & (stain > 0.1 * green))
    pieces = np.asarray(cv2.connectedComponents(stained.view(np.uint8))[1], np.int32)
    area, clear_area, greens, blues = (
        np.bincount(pieces[stained], values[stained], pieces.max() + 1) for values in (stained, clear, green, blue)
    )
    large = (clear_area * mpp**2 >= _SMALLEST_PIECE_UM2) | (area * mpp**2 >= _SMALLEST_FAINT_PIECE_UM2)
    kept = (large | (area > stained.size / 4)) & (blues < warmest * greens)  # a dry red pen leaves specks
    return _morph(kept[pieces], cv2.MORPH_CLOSE, _FAT_CELL_UM / mpp) & ~pen, pen


def darker_than_glass(thumbnail: Pixels) -> Mask:
    """Which pixels hold anything at all, even tissue that is too pale or too oddly stained for `find_tissue`."""
    return np.asarray((thumbnail < _glass_colour(thumbnail) - _GLASS_NOISE).any(axis=2))


def _glass_colour(thumbnail: Pixels) -> Floats:
    sample = thumbnail.reshape(-1, 3)[:: max(1, thumbnail.size // 600_000)]
    darkest = sample.min(1)
    bare = (darkest > 190) & (sample.max(1) - darkest < 14)
    scanned = bare & (darkest < 255)  # pure white usually fills what was not scanned
    sample = sample[scanned if scanned.sum() > bare.sum() / 4 else bare].astype(np.float32)
    if len(sample) < 10:
        return np.full(3, 245.0)
    return np.median(sample[sample[:, 1] >= np.quantile(sample[:, 1], 0.7)], axis=0)  # the rest may be fat


def _density(channel: Pixels, glass: float) -> Floats:
    flare = 8  # keeps noise in the darkest pixels from dominating the ratios
    return np.asarray(cv2.LUT(channel, np.log((glass + flare) / (np.arange(256) + flare)).astype(np.float32)))


def _find_pen(red: Floats, green: Floats, blue: Floats, texture: Floats, mpp: float) -> tuple[Mask, float]:
    """The mask of pen marks, and the ratio of blue to green density above which a colour is not this slide's eosin."""
    dense = np.maximum(red, green) > 0.15
    blue_or_green = (red > 1.25 * green) | ((red > 0.95 * green) & (blue > 0.72 * green) & (red > 1.1 * blue))
    black = (red > 1.4) & (red > 0.65 * green) & (blue > 0.76 * green)
    # Eosin is redder in some laboratories, so red pen must be redder than this slide's own tissue, or have no
    # texture: pen lies above the plane of focus.
    warm = blue > 0.7 * green
    blurred = texture < 0.025 * green + 0.004
    tissue = (green > 0.3) & ~blurred & ~blue_or_green & ~black & (red > 0.14 * green)
    usual = float(np.median(blue[tissue] / green[tissue])) if tissue.any() else 0.6
    scarlet = (red < 0.14 * green) & warm & (green > 0.9)
    warmest = max(usual + 0.14, 0.7)
    reddish = (red < 0.6 * green) & (blue > warmest * green)
    flat = _morph(dense & warm & blurred & (red < 0.9 * green), cv2.MORPH_OPEN, _PEN_WIDTH_UM / mpp)
    coloured = dense & (blue_or_green | black | scarlet | reddish)
    strokes = _blur(coloured.astype(np.float32), 1) > 0.4  # a dry pen skips
    pen = _morph(strokes, cv2.MORPH_OPEN, _PEN_WIDTH_UM / mpp) | flat
    # A stroke fades at its edges.
    fringe = _morph(pen, cv2.MORPH_DILATE, 500 / mpp) & (warm | coloured) & (np.maximum(red, green) > 0.05)
    return _morph(pen | fringe, cv2.MORPH_DILATE, 48 / mpp), warmest


def _blur(values: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_px))


def _morph(mask: Mask, operation: int, diameter_px: float) -> Mask:
    side = 2 * int(diameter_px / 2) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    return cv2.morphologyEx(mask.view(np.uint8), operation, disc).astype(bool)
