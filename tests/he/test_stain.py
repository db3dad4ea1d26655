import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from trigone.he.stain import normalise_stains

TARGET = np.array([[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]])
OTHER_LAB = np.array([[0.65, 0.70, 0.29], [0.27, 0.89, 0.36]])
TOPS = np.array([1.9705, 1.0308])


def amounts(side=96):
    """Haematoxylin and eosin at the target's strength: a third of the pixels hold only one, or only the other."""
    values = np.random.default_rng(0).uniform(0.4, 1, (side, side, 2))
    values[: side // 3, :, 0] = values[-side // 3 :, :, 1] = 0
    return values * TOPS / np.percentile(values, 99, axis=(0, 1))


def stained(values, stains, noise=0):
    light = 240 * np.exp(-values @ stains) - 1 + np.random.default_rng(1).normal(0, noise, (*values.shape[:2], 3))
    return light.round().clip(0, 255).astype(np.uint8)


def normalised(*patches):
    pixels, changed = normalise_stains(torch.from_numpy(np.stack(patches)))
    return pixels.numpy(), changed.tolist()


def textbook(patch):
    """The method step by step, on every pixel."""
    density = -np.log((patch.reshape(-1, 3) + 1.0) / 240)
    dense = density[(density >= 0.15).all(1)]
    plane = np.linalg.svd(dense - dense.mean(0), full_matrices=False)[2][:2]
    plane[0] *= np.sign(plane[0].sum())
    extremes = np.percentile(np.arctan2(dense @ plane[1], dense @ plane[0]), [1, 99])
    stains = np.array(sorted((np.cos(a) * plane[0] + np.sin(a) * plane[1] for a in extremes), key=lambda v: -v[0]))
    values = np.linalg.lstsq(stains.T, density.T)[0].T
    values *= TOPS / np.percentile(values[(density >= 0.15).any(1)], 99, axis=0)
    return stained(values.reshape(*patch.shape[:2], 2), TARGET)


@pytest.mark.parametrize("strength", [(0.6, 1.4), (1.2, 1.8)])
def test_another_laboratorys_colours_become_the_targets(strength):
    truth, given = stained(amounts(), TARGET).astype(int), stained(amounts() * strength, OTHER_LAB)
    (found,), changed = normalised(given)
    assert changed == [True] and abs(given - truth).mean() > 12 and abs(found - truth).mean() < 2


def test_real_bladder_tissue_agrees_with_the_textbook_method(shared):
    for path in sorted((shared / "data/he/bladder_he").iterdir())[::2]:
        patch = cv2.resize(cv2.imread(str(path))[..., ::-1], (224, 224), interpolation=cv2.INTER_AREA)
        assert abs(normalised(patch)[0][0] - textbook(patch).astype(int)).mean() < 1.2


@pytest.mark.parametrize("noise", [0, 2, 5])
def test_glass_ink_and_single_stains_come_back_as_they_were(noise):
    shades = np.random.default_rng(0).uniform(0.3, 1.6, (96, 96, 1))
    single = [stained(shades, stain[None], noise) for stain in (*TARGET, *OTHER_LAB)]
    flat = [stained(np.ones((96, 96, 1)), np.array([colour]), noise) for colour in ((0, 0, 0), (9, 9, 9), (2, 0.5, 1))]
    found, changed = normalised(*single, *flat)
    assert not any(changed) and np.array_equal(found, [*single, *flat])


def test_tissue_is_not_darkened_for_the_glass_beside_it():
    full = stained(amounts(48) * (0.6, 1.4), OTHER_LAB)
    edge = np.pad(full, ((0, 92), (0, 92), (0, 0)), constant_values=239)
    found = normalised(edge)[0][0].astype(int)
    assert abs(found[:48, :48] - normalised(full)[0][0]).max() <= 1 and (found[48:] == 239).all()


def test_the_batch_of_a_gpu_gives_what_patches_give_alone(monkeypatch):
    patches = [stained(amounts() * (0.6, 1.4), OTHER_LAB, 2), np.full((96, 96, 3), 255, np.uint8)]
    patches.append(stained(amounts() * 1.3, TARGET, 2))
    alone = [normalised(patch)[0][0] for patch in patches]
    assert np.array_equal(normalised(*patches)[0], alone)
    monkeypatch.setattr("trigone.he.stain._BATCH_PX", {"cpu": 10**6})
    together, changed = normalised(*patches)
    assert changed == [True, False, True] and abs(together.astype(int) - alone).max() <= 1


@given(arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12), st.just(3))))
def test_any_pixels_are_normalised_or_left_alone(patch):
    (found,), (changed,) = normalised(patch)
    assert found.shape == patch.shape and (changed or np.array_equal(found, patch))
