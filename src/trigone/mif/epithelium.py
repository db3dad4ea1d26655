"""Finding the epithelium by thresholding a cytokeratin channel, without a trained model."""

import cv2
import numpy as np

from trigone.core.arrays import Mask

_SMOOTHING_UM, _CLOSING_UM, _OPENING_UM = 1.0, 2.0, 1.5
_WIDEST_HOLE_UM = 25.0  # a nucleus has no cytokeratin; a wider hole is stroma or a lumen
_SMALLEST_UM2 = 50.0  # a tumour cell is larger than an autofluorescent speck
MARGIN_UM = 2 * _WIDEST_HOLE_UM + 2 * (2 * _SMOOTHING_UM + _CLOSING_UM + _OPENING_UM) + 8
COARSEST_MPP = 1.1


def working_downsample(mpp: float) -> int:
    """The largest power of two by which pixels can be downsampled without becoming coarser than `COARSEST_MPP`."""
    return 2 ** max(int(np.log2(COARSEST_MPP / mpp)), 0)


def stained_epithelium(channel: np.ndarray, threshold: float, mpp: float) -> Mask:
    """Where the smoothed channel reaches `threshold`, with cracks closed, nuclei filled in and specks removed.

    A pixel's result depends on nothing farther than `MARGIN_UM` from it.
    """
    smooth = cv2.GaussianBlur(channel.astype(np.float32), (0, 0), _SMOOTHING_UM / mpp)
    mask = (smooth >= threshold).astype(np.uint8)
    if not mask.any():
        return mask.astype(bool)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _disc(_CLOSING_UM / mpp))
    _, gaps, boxes, _ = cv2.connectedComponentsWithStats(1 - closed, connectivity=4)
    filled = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) * mpp <= _WIDEST_HOLE_UM
    filled[0] = True  # the stained pixels themselves
    opened = cv2.morphologyEx(
        filled.astype(np.uint8)[np.asarray(gaps, np.int32)], cv2.MORPH_OPEN, _disc(_OPENING_UM / mpp)
    )
    _, objects, boxes, _ = cv2.connectedComponentsWithStats(opened)
    kept = boxes[:, cv2.CC_STAT_AREA] * mpp**2 >= _SMALLEST_UM2
    kept[0] = False
    return kept[np.asarray(objects, np.intp)]


def _disc(radius_px: float) -> np.ndarray:
    y, x = np.ogrid[-int(radius_px) : int(radius_px) + 1, -int(radius_px) : int(radius_px) + 1]
    return (np.hypot(y, x) <= radius_px + 0.25).astype(np.uint8)
