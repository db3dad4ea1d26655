import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, recall_score

from trigone.core.tissue_map import TissueMap
from trigone.he.distill.agreement import Agreement, sample_squares

CLASSES = ("tumour", "stroma", "muscle", "lymphocytes", "empty")


def map_of(labels):
    planes = np.equal.outer(range(5), labels).astype(np.float32)
    return TissueMap(np.where(np.less(labels, 0), np.nan, planes), CLASSES, 64, 128)


def agreement(*pairs):
    return Agreement.of((map_of(original), map_of(distilled)) for original, distilled in pairs)


def test_the_figures_are_scikit_learns_over_tissue_that_both_could_read():
    random = np.random.default_rng(0)
    original = random.integers(-1, 5, size=(3, 20, 30))
    distilled = np.where(random.random(original.shape) < 0.3, random.integers(-1, 5, size=original.shape), original)
    found = agreement(*zip(original, distilled, strict=True))
    counted = (original >= 0) & (distilled >= 0) & ((original != 4) | (distilled != 4))
    expected, predicted = original[counted], distilled[counted]
    assert (found.tiles, found.same_class) == (len(expected), pytest.approx((expected == predicted).mean()))
    assert found.kappa == pytest.approx(cohen_kappa_score(expected, predicted))
    assert found.classes["kept"].tolist() == pytest.approx(recall_score(expected, predicted, average=None))
    assert found.warnings[0].startswith("Agreement is poor")


def test_a_difference_is_the_distilled_models_value_minus_the_originals():
    found = agreement(([[0, 0, 1, 1]], [[0, 0, 0, 1]]), ([[0, 0, 0, 1]], [[0, 1, 1, 1]]), ([[4, 4]], [[4, 4]]))
    assert found.shifts.loc["TFS"].tolist() == [2, 0.625, 0.5, -0.125, 0.375, 0.5]
    assert found.by_slide == (0.75, 0.5) and len(found.shifts) == 6


def test_only_close_agreement_on_ample_and_varied_tissue_has_no_warning():
    varied, plain = np.arange(900).reshape(30, 30) % 4, np.zeros((30, 30), int)
    rare = np.where((varied == 3) & (np.arange(30)[:, None] > 2), 0, varied)
    assert agreement(*[(varied, varied)] * 3).warnings == []
    for pairs, told in (
        ([(plain, plain)] * 3, "found few classes on the held-out slides (1)"),
        ([(varied, varied)], "only 900 tiles of 1 slide"),
        ([(rare, rare % 3)] * 3, "classifies as lymphocytes"),
    ):
        (warning,) = agreement(*pairs).warnings
        assert told in warning


@given(st.integers(0, 999), st.integers(1, 1500))
def test_a_sample_is_whole_squares_and_just_enough_of_them(seed, most):
    random = np.random.default_rng(seed)
    chosen = random.random((40, 50)) < 0.6
    kept = sample_squares(chosen, 64, most, random)
    has, keeps = (mask.reshape(4, 10, 5, 10).sum((1, 3)) for mask in (chosen, kept))
    assert ((keeps == 0) | (keeps == has)).all() and not (kept & ~chosen).any()
    assert min(most, chosen.sum()) <= kept.sum() < most + keeps.max()
