"""Names for the kinds of array that cross layers. Arrays are indexed (y, x)."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # sRGB, with colour last
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
