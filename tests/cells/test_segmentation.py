import json
import pickle
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from trigone.cells import find_cell_model, segment
from trigone.cells.outlines import CONTEXT_PX, find_nuclei
from trigone.cells.segmentation import segment_blocks
from trigone.cells.train.evaluation import Matches, match_nuclei
from trigone.core.errors import InputError, ModelError
from trigone.pipeline.keys import fingerprint
from trigone.simulate.nuclei import simulate_nuclei


def discs(diameter, across=6, spacing=1.5, noise=0.03):
    """Flat discs on a jittered grid, which look unlike anything in training, and their labels."""
    random = np.random.default_rng(diameter)
    y, x = np.indices([round(across * spacing * diameter)] * 2)
    labels = np.zeros(y.shape, np.int32)
    for number, place in enumerate(np.ndindex(across, across), 1):
        centre = (np.add(place, 0.5) + random.uniform(-0.08, 0.08, 2)) * spacing * diameter
        labels[np.hypot(y - centre[0], x - centre[1]) <= diameter / 2] = number
    light = np.append(0, random.uniform(0.6, 1.2, across**2))[labels]
    return ndimage.gaussian_filter(light, diameter / 20) + 0.2 + random.normal(0, noise, y.shape), labels


def same_partition(a, b):
    return ((a > 0) == (b > 0)).all() and len(np.unique(a.astype(int) << 32 | b)) == a.max() + 1 == b.max() + 1


@pytest.fixture(scope="module")
def crowd():
    """Crowded tissue wider than a tile of the network, with a blank end, and its nuclei."""
    image = np.pad(np.tile(simulate_nuclei(200, 13, seed=5001)[0][:140], (1, 4)), [(0, 0), (0, 800)])
    return image, segment(image)


@pytest.mark.parametrize("diameter", [6, 11, 24, 50])
@pytest.mark.parametrize("spacing", [1.05, 1.8])
def test_nuclei_of_any_size_are_found_without_a_pixel_size(diameter, spacing):
    image, truth = discs(diameter, spacing=spacing)
    labels = segment(image)
    assert labels.dtype == np.int32 and (np.unique(labels) == np.arange(labels.max() + 1)).all()
    assert match_nuclei(truth, labels).f1 > 0.95


def test_crowded_tissue_and_its_sparse_counts():
    cases = [simulate_nuclei(128, 8, seed) for seed in range(5000, 5004)]  # seeds that training did not use
    assert sum((match_nuclei(truth, segment(image)) for image, truth in cases), Matches()).f1 > 0.8
    counts = [(np.random.default_rng(0).poisson(20 * image.clip(0)), truth) for image, truth in cases]
    assert sum((match_nuclei(truth, segment(image, mpp=1)) for image, truth in counts), Matches()).f1 > 0.65


@pytest.mark.parametrize(
    ("kind", "gain", "offset"), [("u1", 40, 0), ("u2", 2000, 9000), ("i4", 1e8, -5e7), (">f4", 1e-9, 0), ("f2", 1, 0)]
)
def test_bit_depth_and_offset_do_not_matter(kind, gain, offset):
    image, _ = discs(12)
    assert match_nuclei(segment(image), segment((gain * image + offset).astype(kind))) == Matches(36, 36, 36)


def test_blank_and_noise_have_no_cells():
    random = np.random.default_rng(0)
    noise = random.normal(100, 5, (300, 300))
    hot = random.poisson(0.05, noise.shape) + 500 * (random.random(noise.shape) < 0.001)
    smooth = [ndimage.gaussian_filter(noise, sigma) for sigma in (0.6, 1, 2)]
    odd = [np.zeros((0, 5)), np.ones((1, 1)), np.full((40, 40), np.nan), np.full((64, 64), 255, np.uint8)]
    for image in [noise, hot, random.random((300, 200)), noise + np.linspace(0, 80, 300), *smooth, *odd]:
        labels = segment(image)
        assert labels.shape == image.shape and not labels.any()


def test_a_speck_of_tissue_on_a_noisy_slide_is_found():
    image, truth = discs(14, across=2, noise=0)
    room = [(1100, 300), (700, 900)]
    slide = np.pad(image, room, constant_values=0.2)
    slide += np.random.default_rng(0).normal(0, 0.05, slide.shape)
    assert match_nuclei(np.pad(truth, room), segment(slide)) == Matches(4, 4, 4)


def test_pixels_that_were_not_acquired_hold_no_cells():
    image, truth = discs(12)
    image[54:], truth[54:] = np.nan, 0
    image[9, 9] = np.nan
    labels = segment(image)
    assert not labels[np.isnan(image)].any() and match_nuclei(truth, labels) == Matches(18, 18, 18)


@settings(max_examples=4)
@given(block_px=st.integers(90, 700), margin_px=st.integers(0, 20))
def test_cells_are_the_same_wherever_seams_fall(crowd, block_px, margin_px):
    image, whole = crowd
    joined, count = np.zeros_like(whole), 0
    for found in segment_blocks(image.__getitem__, image.shape, block_px=block_px, margin_px=margin_px):
        outer, boxes = found.block.outer, ndimage.find_objects(found.labels)
        assert ((found.labels > 0) == (whole[outer] > 0)).all()
        for label in found.owned:
            count += 1
            joined[outer][boxes[label - 1]] += count * (found.labels[boxes[label - 1]] == label)
            for box, span, side in zip(boxes[label - 1], outer, image.shape, strict=True):
                assert span.start == 0 or box.start > margin_px
                assert span.stop == side or span.start + box.stop + margin_px < span.stop
    assert count > 300 and same_partition(joined, whole)


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), reach=st.integers(4, 127))
def test_outlines_depend_only_on_their_context_whatever_the_maps(seed, reach):
    fields = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(4, 60, 500)), (0, 6, 6))
    maps = np.clip(
        fields / fields.std() * np.c_[[40, reach, reach, 30]][:, None] + np.c_[[60, 0, 0, 0]][:, None], -127, 127
    )
    maps = maps.astype(np.int8)
    whole, part = (
        find_nuclei(maps)[0][:, 200:300],
        find_nuclei(maps[..., 200 - CONTEXT_PX : 300 + CONTEXT_PX].copy())[0],
    )
    ranks = [np.unique(np.append(each, 0), return_inverse=True)[1] for each in (whole, part[:, CONTEXT_PX:-CONTEXT_PX])]
    assert (ranks[0] == ranks[1]).all()


def test_progress_runs_from_nothing_to_all(crowd):
    calls = []
    list(segment_blocks(crowd[0].__getitem__, crowd[0].shape, block_px=500, progress=lambda *call: calls.append(call)))
    assert calls == sorted(calls) and calls[0] == ("Finding cells", 0, 1) and calls[-1] == ("Finding cells", 1, 1)


def test_matching_needs_over_half_of_the_union():
    truth = np.array([[1, 1, 1, 1, 2, 2, 2, 2, 0, 0, -1, -1]])
    assert match_nuclei(truth, np.array([[7, 7, 7, 0, 3, 3, 0, 0, 4, 0, 9, 9]])) == Matches(1, 2, 3)
    assert Matches(1, 2, 3).f1 == 0.4


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="nuclear channel alone"):
        segment(np.zeros((3, 20, 20)))
    with pytest.raises(InputError, match="pixel size is 0"):
        segment(np.zeros((20, 20)), mpp=0)


def test_faulty_models_are_named(tmp_path):
    shipped = find_cell_model()
    assert shipped.weights.stat().st_size < 5e6 and (shipped.folder.path / "README.md").is_file()
    copy = shutil.copytree(shipped.folder.path, tmp_path / "mine")
    assert fingerprint(find_cell_model("mine", base=tmp_path)) == fingerprint(shipped)
    with pytest.raises(ModelError, match="not a model of epithelium"):
        find_cell_model(copy, kind="epithelium")
    with pytest.raises(ModelError, match="is not a folder"):
        find_cell_model(tmp_path / "absent")
    (copy / "config.json").write_text(json.dumps({"kind": "nuclei", "format": 2}))
    with pytest.raises(ModelError, match="format is 2"):
        find_cell_model(copy)


def test_a_worker_finds_the_shipped_model_in_its_own_installation(tmp_path):
    shipped = find_cell_model()
    assert b"nuclei_model" not in pickle.dumps(shipped) and pickle.loads(pickle.dumps(shipped)) == shipped
    own = find_cell_model(shutil.copytree(shipped.folder.path, tmp_path / "mine"))
    assert pickle.loads(pickle.dumps(own)).weights == own.weights


def test_finding_a_model_imports_no_torch():
    code = "import sys, trigone.cells; trigone.cells.find_cell_model(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_public_images_that_training_never_saw(shared):
    images = sorted((shared / "data/nuclei").glob("*/images/*.png"))
    total = Matches()
    for path in [each for each in images if "Ganglio" not in each.name][::40]:
        truth = cv2.imread(str(path.parents[1] / "labels" / path.name), cv2.IMREAD_UNCHANGED)
        total += match_nuclei(truth, segment(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)))
    assert total.f1 > 0.85


def test_real_imc_nuclei_lie_one_to_a_published_cell(shared):
    counts, cells = (tifffile.imread(shared / f"data/imc/pancreas_imc/E34_{name}.tiff") for name in ("imc", "mask"))
    labels = segment(counts[0], mpp=1)
    centres = np.rint(ndimage.center_of_mass(labels > 0, labels, range(1, labels.max() + 1))).astype(int)
    hit = len(set(cells[*centres.T]) - {0})
    assert hit > 0.8 * labels.max() and hit > 0.5 * (len(np.unique(cells)) - 1)
