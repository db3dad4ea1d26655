"""What an IMC image's attention is drawn over: an adjacent H&E picture aligned by landmarks, or its own counts."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from trigone.core.errors import InputError, cause, raise_if_problems
from trigone.io.imc_image import ImcImage
from trigone.io.table import find_column, parse_numbers, read_text_table
from trigone.render.overlay import Backdrop

_COLUMNS = ["imc_x", "imc_y", "he_x", "he_y"]
_WORST_MISS = 0.1  # of the landmarks' spread


def read_landmarks(path: Path) -> np.ndarray:
    """The affine map (2 by 3) from the IMC image's pixels to the picture's that fits the landmarks best."""
    cells = read_text_table(path, expect=_COLUMNS)
    found = [find_column(cells.columns, name) for name in _COLUMNS]
    if None in found:
        raise InputError(f"{path.name} needs the columns {', '.join(_COLUMNS)}: a landmark a row, in pixels.")
    points = np.column_stack([parse_numbers(cells[name], source=path.name) for name in found])
    raise_if_problems(
        f"{path.name}, row {row}: a landmark needs a number in each of {', '.join(_COLUMNS)}. Correct or remove it."
        for row in cells.index[~np.isfinite(points).all(1)]
    )
    here, there = np.column_stack([points[:, :2], np.ones(len(points))]), points[:, 2:]
    if len(points) < 3 or min(np.linalg.matrix_rank(each - each.mean(0), 1.0) for each in (here, there)) < 2:
        raise InputError(f"{path.name} needs three or more landmarks that are not in one line.")
    affine = np.linalg.lstsq(here, there)[0]
    if (misses := np.hypot(*(here @ affine - there).T)).max() > _WORST_MISS * np.hypot(*np.ptp(there, axis=0)):
        raise InputError(f"{path.name}: the landmarks disagree, by up to {misses.max():.0f} px. Look for a wrong pair.")
    return affine.T


def aligned_backdrop(image: ImcImage, picture: Path, affine: np.ndarray) -> Backdrop:
    try:
        with Image.open(picture) as opened:
            shrink = max(int(np.sqrt(abs(np.linalg.det(affine[:, :2])))), 1)
            pixels = np.asarray(opened.convert("RGB").reduce(shrink))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{picture.name} cannot be read ({cause(error)}). Export the core as a PNG or JPEG."
        ) from error
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, image.pixels.shape[:0:-1]
    warped = cv2.warpAffine(pixels, affine / shrink, size, flags=flags, borderValue=(255, 255, 255))
    return Backdrop(np.asarray(warped), image.mpp)


def counts_backdrop(image: ImcImage) -> Backdrop:
    """All channels together, dark on white."""
    total = cv2.GaussianBlur(np.arcsinh(np.nan_to_num(image.pixels)).sum(0), (0, 0), 1)
    grey = 255 - 230 * np.clip(total / (np.percentile(total, 99) or 1), 0, 1)
    return Backdrop(np.repeat(grey.astype(np.uint8)[..., None], 3, axis=2), image.mpp)
