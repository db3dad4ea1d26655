import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from making import write_tiff
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score

from trigone.he.tiling import Tiling
from trigone.he.train.evaluation import folds_of, hold_out, score
from trigone.he.train.fit import augmented, count_steps, sampling_weights
from trigone.he.train.presets import PRESETS
from trigone.he.train.tiles import exclusive_areas, labelled_tiles
from trigone.io import open_slide


def test_a_tile_takes_the_class_that_covers_over_half_and_rare_ones_gain_offsets(tmp_path):
    stroma, vessel = shapely.box(100, 100, 900, 700), shapely.Point(416, 416).buffer(56)
    y, x = np.mgrid[:400, :500] * 2 + 1
    inside = shapely.contains_xy(vessel, x, y)
    pixels = 255 * np.dstack([shapely.contains_xy(stroma, x, y) & ~inside, inside, 0 * x]).astype(np.uint8)
    areas = exclusive_areas([("stroma", stroma), ("lymphovascular", vessel)])

    def coverages(rare, most=1000):
        with open_slide(write_tiff(tmp_path / "a.tif", pixels)) as slide:
            options = {"rare": rare, "most": most, "random": np.random.default_rng(1), "progress": lambda *_: None}
            found = [
                (name, tile.mean((0, 1)) / 255)
                for name, tile in labelled_tiles(slide, Tiling.of(slide, 128, 64), areas, **options)
            ]
        return [
            [means[channel] for name, means in found if name == kind]
            for channel, kind in enumerate(("stroma", "lymphovascular"))
        ]

    on_grid = [pixels[y : y + 64, x : x + 64, 0].mean() / 255 for y in range(0, 337, 32) for x in range(0, 437, 32)]
    plain, offset = coverages(()), coverages(["lymphovascular"])
    assert (
        sorted(plain[0]) == pytest.approx(sorted(coverage for coverage in on_grid if coverage > 0.5)) and plain[1] == []
    )
    assert offset[1] and min(offset[1]) > 0.49
    assert len(coverages((), most=5)[0]) == 5


def test_the_papers_preset_draws_rare_tiles_three_times_and_the_quick_one_each_class_alike():
    labels, classes = np.repeat([0, 1], [970, 10]), ("stroma", "lymphovascular")
    weights = sampling_weights(labels, classes, PRESETS["paper"])
    assert np.bincount(labels, weights).tolist() == [970, 30] and count_steps(weights.sum(), PRESETS["paper"]) == 60 * 5
    assert np.bincount(labels, sampling_weights(labels, classes, PRESETS["quick"])) == pytest.approx([500, 500])


def test_augmentation_gives_all_eight_orientations_and_varies_colour():
    torch.manual_seed(0)
    tile = torch.full((4, 4, 3), 100, dtype=torch.uint8)
    tile[0, 1] = 200
    tiles = augmented(tile.expand(200, -1, -1, -1))
    assert len(set(tiles.sum(3).flatten(1).argmax(1).tolist())) == 8
    assert tiles.min() >= 0 and tiles.max() <= 255 and (tiles[:, 2, 2, 0] - tiles[:, 2, 2, 1]).std() > 5


@given(st.integers(0, 999), st.integers(5, 12))
def test_no_split_divides_a_slide(seed, slides):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(slides), random.integers(5, 30, slides))
    labels = np.where(groups == 0, 3, random.integers(3, size=len(groups)))
    folds, held = folds_of(labels, groups, 4, seed), hold_out(labels, groups, seed)
    assert (np.sum(folds, axis=0) == 1).all() and held.any() and set(labels[~held]) == set(labels)
    assert all(not set(groups[part]) & set(groups[~part]) for part in (*folds, held))


def test_scores_match_scikit_learn_and_widen_where_slides_differ():
    random = np.random.default_rng(0)
    groups, labels = np.repeat(np.arange(8), 150), random.integers(3, size=1200)
    logits = np.eye(3)[labels] * np.linspace(0, 3, 8)[groups, None] + random.normal(size=(1200, 3))
    by_slide, by_tile = (score([logits], labels, unit, "abc", 0) for unit in (groups, np.arange(1200)))
    assert by_slide.classes["auc"].tolist() == pytest.approx(
        [roc_auc_score(labels == i, logits[:, i]) for i in range(3)]
    )
    assert by_slide.balanced_accuracy == pytest.approx(balanced_accuracy_score(labels, logits.argmax(1)))
    assert (by_slide.confusion.to_numpy() == confusion_matrix(labels, logits.argmax(1))).all()
    assert (by_slide.classes.eval("high - low") > 2 * by_tile.classes.eval("high - low")).all()
