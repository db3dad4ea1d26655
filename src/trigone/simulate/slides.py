"""Simulated sections of bladder wall, and their slide files."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from trigone.core.arrays import Floats, Integers, Mask, Pixels
from trigone.core.tissue import CLASSES
from trigone.simulate.textures import texture

CELL_UM = 16  # the side of one element of a layout


def layout(
    random: np.random.Generator, *, invasion: float, immunity: float, size_um: tuple[int, int] = (3200, 2240)
) -> Integers:
    """A section as indices into `CLASSES`: tumour over stroma, muscle and fat.

    `invasion` (0 to 1) sets how far nests of tumour reach into the muscle, and `immunity` how many lymphocytes gather.
    """
    shape = size_um[1] // CELL_UM, size_um[0] // CELL_UM

    def field(scale_um: float) -> Floats:
        smooth = cv2.GaussianBlur(
            random.standard_normal(shape), (0, 0), scale_um / CELL_UM, borderType=cv2.BORDER_REFLECT
        )
        return (smooth - smooth.mean()) / smooth.std()

    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    depth = y + 0.09 * field(250)
    front = random.uniform(-0.6, -0.25)
    nests = (field(100) > 0.3) & (depth < front + 1.25 * invasion)
    layers = {
        "stroma": np.ones(shape, bool),
        "muscle": (depth > -0.05) & (field(130) > -1.2),
        "adipose": depth > 0.6,
        "lymphovascular": (field(70) > 1.9) & (depth > front),
        "tumour": (depth < front) | nests,
        "lymphocytes": (field(90) > 2.1 - 1.5 * immunity) & (depth < 0.1),
        "non_roi": (field(110) > 1.4) & (abs(x) > 0.65),
        "empty": x**4 + y**4 + 0.08 * field(200) > 0.62,
    }
    labels = np.zeros(shape, np.uint8)
    for name, where in layers.items():
        labels[where] = CLASSES.index(name)
    return labels


def paint(
    labels: Integers, mpp: float, random: np.random.Generator, *, pen: bool = False, high_grade: Mask | None = None
) -> Pixels:
    """The layout as a scanner would see it, with this slide's own strength of stain, and maybe a stroke of pen.

    Tumour within `high_grade` has larger, sparser nuclei.
    """
    if high_grade is not None:
        labels = np.where(high_grade & (labels == CLASSES.index("tumour")), len(CLASSES), labels)
    height, width = (round(side * CELL_UM / mpp) for side in labels.shape)
    fine = cv2.resize(labels.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    pixels = np.empty((height, width, 3), np.uint8)
    for index in np.unique(labels):
        patch = texture((*CLASSES, "high_grade")[index], mpp)
        top, left = random.integers(len(patch), size=2)
        sheet = np.tile(patch, (height // len(patch) + 2, width // len(patch) + 2, 1))
        cv2.copyTo(sheet[top : top + height, left : left + width], (fine == index).view(np.uint8), pixels)
    strength = random.uniform(0.85, 1.15) + random.uniform(-0.04, 0.04, 3)
    stained = 244 * (np.arange(256)[:, None] / 244) ** strength
    pixels = np.asarray(cv2.LUT(pixels, stained.clip(0, 255).astype(np.uint8)[:, None]))
    if pen:
        cv2.line(pixels, (width // 30, height // 8), (width // 40, height * 7 // 8), (40, 140, 120), round(130 / mpp))
    return pixels


def write_slide(path: Path, pixels: Pixels, mpp: float) -> None:
    """An Aperio-style pyramid of JPEG tiles."""
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 4):
            level = cv2.resize(pixels, (pixels.shape[1] // step, pixels.shape[0] // step), interpolation=cv2.INTER_AREA)
            description = f"Aperio Image Library\nSimulated by Trigone|MPP = {mpp}"
            tiff.write(
                level,
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 85},
                description=description,
                metadata=None,
            )
