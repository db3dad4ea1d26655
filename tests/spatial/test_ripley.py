import json

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from trigone import spatial
from trigone.core.errors import InputError

CORRECTIONS = ["none", "border", "translation", "isotropic"]
HOLED = shapely.Polygon([(0, 0), (400, 30), (380, 300), (200, 180), (20, 320)], [[(90, 70), (160, 80), (120, 140)]])
TWO_PIECES = HOLED.union(shapely.box(420, 0, 500, 200))


@pytest.mark.parametrize("correction", CORRECTIONS)
@pytest.mark.parametrize("name", ["rectangle", "polygon"])
def test_l_matches_spatstat(shared, name, correction):
    reference = json.loads((shared / f"reference/ripley/{name}.json").read_text())
    points, shape = pd.read_csv(shared / "reference/ripley" / reference["points"]), reference["window"]
    if name == "rectangle":
        window, points = shapely.box(0, 0, shape["xmax"], shape["ymax"]), points.join(pd.get_dummies(points["type"]))
    else:
        outer, hole = (np.c_[shape[ring]["x"], shape[ring]["y"]] for ring in ("outer", "hole"))
        window = shapely.Polygon(outer, [hole])
    # spatstat's own translation weights in a polygon come from a raster.
    tolerance = 1e-3 if (name, correction) == ("polygon", "translation") else 1e-6
    for case in reference["cases"]:
        centres, others = (points.loc[points[case[side]] == 1, ["x", "y"]] for side in ("from", "to"))
        found = spatial.cross_l(centres, others, reference["radii"], window=window, correction=correction)
        np.testing.assert_allclose(found, np.array(case["L"][correction], float), rtol=tolerance)


def slow_l(centres, others, radius, window, correction):
    distances = cdist(centres, others)
    usable = shapely.distance(shapely.points(centres), window.boundary) >= radius * (correction == "border")
    total = 0
    for i, j in zip(*np.nonzero((distances < radius) & (distances > 0) & usable[:, None]), strict=True):
        share = 1
        if correction == "isotropic":
            circle = shapely.Point(centres[i]).buffer(distances[i, j], quad_segs=128).exterior
            share = circle.intersection(window).length / circle.length
        elif correction == "translation":
            moved = shapely.transform(window, lambda xy, shift=others[j] - centres[i]: xy + shift)
            share = window.intersection(moved).area / window.area
        total += 1 / share
    return np.sqrt(window.area * total / usable.sum() / len(others) / np.pi)


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_l_matches_a_slow_version_in_two_pieces_with_a_hole(correction):
    points = np.random.default_rng(0).uniform(0, 500, (260, 2))
    points = np.vstack([[(420, 50), (500, 200)], points])  # on an edge, and in a corner
    kept = points[shapely.intersects_xy(TWO_PIECES, *points.T)]
    radii = [55, 20, 40] if correction == "border" else [120, 20, 60]
    found = spatial.cross_l(points[:120], points[80:], radii, window=TWO_PIECES, correction=correction)
    first, second = (kept[np.isin(kept[:, 0] + kept[:, 1], part.sum(1))] for part in (points[:120], points[80:]))
    expected = [slow_l(first, second, radius, TWO_PIECES, correction) for radius in radii]
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@given(st.integers(0, 1000), st.floats(-1e5, 1e5), st.floats(0, 6.3), st.sampled_from(["none", "border", "isotropic"]))
def test_moving_and_turning_change_nothing(seed, shift, angle, correction):
    points = np.random.default_rng(seed).uniform(0, 400, (150, 2))

    def moved(xy):
        return xy @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) + shift

    before = spatial.cross_l(points[:60], points[40:], [15, 50], HOLED, correction)
    after = spatial.cross_l(
        moved(points)[:60], moved(points)[40:], [15, 50], shapely.transform(HOLED, moved), correction
    )
    np.testing.assert_allclose(after, before, rtol=1e-6)


def test_empty_sets_and_long_radii_are_missing():
    box = shapely.box(0, 0, 30, 40)
    assert np.isnan(spatial.cross_l([], [(1, 1)], [5], box)).all()
    assert np.isnan(spatial.cross_l([(1, 1)], [(50, 50)], [5], box)).all()
    assert spatial.cross_l([(1, 1)], [(1, 1)], [5], box).tolist() == [0]
    assert np.isnan(spatial.cross_l([(9, 9)], [(9, 12)], [24, 25], box)).tolist() == [False, True]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"correction": "ripley"}, "isotropic"),
        ({"radii_um": [-1]}, "negative"),
        ({"centres_um": [(1, np.nan)]}, "missing"),
        ({"window": shapely.Polygon([(0, 0), (9, 9), (9, 0), (0, 9)])}, "valid"),
    ],
)
def test_bad_arguments_are_named(change, words):
    with pytest.raises(InputError, match=words):
        spatial.cross_l(**{"centres_um": [(1, 1)], "others_um": [(2, 2)], "radii_um": [5]} | change)
