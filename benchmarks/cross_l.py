"""Cross L against SciPy's `count_neighbors`, in processor seconds on one thread."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
from scipy.spatial import KDTree

from trigone.spatial.ripley import cross_l

RADII_UM = np.array([20.0, 50, 100, 150, 200, 250])


def seconds(work: Callable[[], object]) -> float:
    """The best of three, so that loading compiled code does not count."""
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def compare(name: str, window: shapely.Geometry, centres: int, others: int) -> None:
    points = np.random.default_rng(0).uniform(*np.reshape(window.bounds, (2, 2)), (3 * (centres + others), 2))
    a, b = np.split(points[shapely.contains_xy(window, *points.T)][: centres + others], [centres])
    theirs = seconds(lambda: KDTree(a).count_neighbors(KDTree(b), RADII_UM))
    print(f"{name}, {len(a):,} by {len(b):,}: SciPy, uncorrected, {theirs:.3f} s")
    for correction in ("none", "border", "isotropic", "translation"):
        ours = seconds(partial(cross_l, a, b, RADII_UM, window, correction))
        print(f"  {correction:12} {ours:.3f} s, {theirs / ours:.1f} times")


if __name__ == "__main__":
    compare("20 by 20 mm", shapely.box(0, 0, 20_000, 20_000), 100_000, 1_000_000)
    turn = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    ragged = shapely.Polygon((4000 + 300 * np.sin(23 * turn))[:, None] * np.c_[np.cos(turn), np.sin(turn)])
    compare("A ragged section of 2,000 corners", ragged, 20_000, 100_000)
    compare("One field", shapely.box(0, 0, 674, 504), 1_650, 740)
