"""Cartoons of each tissue class under H&E, which repeat without a seam."""

from functools import cache

import cv2
import numpy as np

from trigone.core.arrays import Pixels

SIDE_UM = 512

# Each class: its ground colour, then layers of (colour, objects per mm², half-axes in µm, spread of angles, outline).
_NUCLEUS, _EOSIN, _WHITE = (85, 50, 130), (222, 120, 170), (244, 242, 245)
_Colour = tuple[int, int, int]
_LOOKS: dict[str, tuple[_Colour, list[tuple[_Colour, int, tuple[float, float], int, bool]]]] = {
    "tumour": (
        (190, 135, 190),
        [((205, 160, 205), 900, (12, 9), 180, False), ((110, 65, 150), 3200, (6, 4.5), 180, False)],
    ),
    "stroma": (
        (238, 195, 218),
        [(_WHITE, 700, (30, 2), 60, False), (_EOSIN, 900, (28, 1.5), 60, False), (_NUCLEUS, 350, (6, 2), 60, False)],
    ),
    "muscle": ((222, 115, 165), [((238, 170, 200), 900, (70, 2), 8, False), ((130, 60, 135), 700, (9, 1.5), 8, False)]),
    "lymphovascular": (
        (232, 175, 205),
        [(_WHITE, 130, (34, 24), 180, False), ((205, 60, 110), 3500, (3.5, 3), 180, False)],
    ),
    "non_roi": (
        (170, 120, 160),
        [((120, 75, 120), 220, (35, 14), 180, False), ((215, 175, 200), 260, (24, 8), 180, False)],
    ),
    "adipose": (_WHITE, [((220, 160, 200), 330, (42, 36), 180, True), (_NUCLEUS, 60, (4, 2), 180, False)]),
    "empty": (_WHITE, []),
    "lymphocytes": ((205, 170, 215), [((65, 40, 120), 14_000, (3.2, 3), 180, False)]),
    "high_grade": ((185, 130, 190), [((95, 50, 135), 1100, (12, 7), 180, False), (_NUCLEUS, 300, (4, 3), 180, False)]),
}


@cache
def texture(name: str, mpp: float) -> Pixels:
    """A square of `SIDE_UM` of one class."""
    ground, layers = _LOOKS[name]
    random = np.random.default_rng(list(_LOOKS).index(name))
    drawn_mpp = min(mpp, 1.0)
    side = round(SIDE_UM / drawn_mpp)
    canvas = np.full((side, side, 3), ground, np.uint8)
    for colour, per_mm2, half_axes_um, spread, outline in layers:
        for _ in range(round(per_mm2 * (SIDE_UM / 1000) ** 2)):
            x, y = random.uniform(0, side, 2)
            size = 2 * np.multiply(half_axes_um, random.uniform(0.7, 1.3)) / drawn_mpp
            angle = 20 + spread * random.random()
            for centre in ((x + dx, y + dy) for dx in (-side, 0, side) for dy in (-side, 0, side)):
                if outline:
                    cv2.ellipse(canvas, (centre, size, angle), ground, -1)
                cv2.ellipse(canvas, (centre, size, angle), colour, round(2 / drawn_mpp) if outline else -1, cv2.LINE_AA)
    return np.asarray(cv2.resize(canvas, (round(SIDE_UM / mpp),) * 2, interpolation=cv2.INTER_AREA))
