import numpy as np
import pytest
import torch
from making import block_means, box, corrupt, feature, scaled, tissue, write_geojson, write_map, write_model, write_tiff

from trigone.core.errors import ImageError
from trigone.core.progress import silent
from trigone.he.patches import Patching
from trigone.he.steps.job import SlideJob
from trigone.he.steps.patch_features import check_encoder, encode_patches
from trigone.he.steps.read_patches import read_patches
from trigone.io.feature_files import read_bag
from trigone.nn.encoders import find_encoder

PIXELS = tissue(800, 640)  # 6 by 5 patches of 256 µm, which are 128 px here and 64 px for the encoder
TUMOUR, STROMA, EMPTY = 0, 1, 4
RANKED_UM = [[768, 256], [256, 768], [1024, 512]]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    network = write_model(folder)
    network.reset_classifier(0)
    return network, find_encoder(str(folder))


@pytest.fixture
def job(tmp_path):
    return SlideJob(write_tiff(tmp_path / "a.tif", PIXELS, compression="zlib"))


def planted():
    labels = np.full((20, 25), STROMA)
    labels[:, :4] = EMPTY
    for (x, y), tiles in zip(np.floor_divide(RANKED_UM, 64), (4, 3, 1), strict=True):
        labels[y : y + tiles, x : x + 4] = TUMOUR
    return labels


def encoded(job, encoder, labels=None, progress=silent, **patching):
    folder = job.path.parent
    summary = encode_patches(
        out=folder,
        progress=progress,
        job=job,
        tissue_map=write_map(folder / "map.ome.tif", planted() if labels is None else labels),
        encoder=encoder,
        patching=Patching(**{"patch_um": 256} | patching),
        file="features.h5",
        device="cpu",
    )
    return read_bag(folder / "features.h5"), summary


def cut(pixels, xy_um):
    return np.stack([block_means(pixels[y : y + 128, x : x + 128], 2) for x, y in np.floor_divide(xy_um, 2)])


def expected(network, pixels, xy_um):
    with torch.no_grad():
        return network(scaled(np.floor(cut(pixels, xy_um) + 0.5))).numpy()


def test_the_top_patches_come_in_order_with_the_networks_own_features(job, network):
    heard = []
    bag, summary = encoded(job, network[1], progress=lambda *news: heard.append(news), count=3, stain=False)
    assert bag.xy_um.tolist() == RANKED_UM and bag.patch_um == 256 and heard[-1] == ("Encoding patches", 3, 3)
    assert summary == {"quality": {"patches": 3, "tumour_patches": 3}, "flags": []}
    np.testing.assert_allclose(bag.features, expected(network[0], PIXELS, RANKED_UM), atol=1e-4)
    assert abs(read_patches(job, bag.xy_um, bag.patch_um, 64) - cut(PIXELS, RANKED_UM)).max() <= 0.5
    assert read_patches(job, bag.xy_um[:0], 256, 64).shape == (0, 64, 64, 3)
    check_encoder(progress=silent, encoder=network[1])


def test_a_patchs_features_do_not_depend_on_the_others(job, network):
    (few, _), (every, summary) = (encoded(job, network[1], count=count) for count in (2, 200))
    assert summary["quality"]["patches"] == 25 and np.array_equal(few.features, every.features[:2])
    assert few.encoder == every.encoder != encoded(job, network[1], stain=False)[0].encoder


def test_normalising_brings_two_laboratories_slides_together(tmp_path, job, network):
    darker = (240 * (PIXELS / 240) ** [1.3, 1.45, 1.2]).clip(0, 255).astype(np.uint8)
    jobs = job, SlideJob(write_tiff(tmp_path / "b.tif", darker))
    plain, normalised = (
        abs(np.subtract(*(encoded(each, network[1], count=3, stain=stain)[0].features for each in jobs))).mean()
        for stain in (False, True)
    )
    assert normalised < plain / 3


def test_a_slide_that_is_not_he_is_flagged_and_left_in_its_colours(tmp_path, network):
    grey = PIXELS[..., [1, 1, 1]]
    bag, summary = encoded(SlideJob(write_tiff(tmp_path / "grey.tif", grey)), network[1], count=3)
    assert summary["quality"]["unnormalised_patches"] == 3 and "not normalised" in summary["flags"][0]
    np.testing.assert_allclose(bag.features, expected(network[0], grey, RANKED_UM), atol=1e-4)


def test_a_slide_without_tumour_is_flagged_and_one_without_tissue_is_refused(job, network):
    bag, summary = encoded(job, network[1], np.full((20, 25), STROMA), count=4, stain=False)
    assert len(bag.features) == 4 and summary["flags"] == ["no tumour in any patch, so other tissue was encoded"]
    with pytest.raises(ImageError, match="no patch of tissue"):
        encoded(job, network[1], np.full((20, 25), EMPTY))


def test_a_damaged_patch_is_excluded_and_the_rest_keep_their_places(job, network):
    corrupt(job.path, 7 + 3)  # the best patch's own chunk
    bag, summary = encoded(job, network[1], count=3, stain=False)
    assert bag.xy_um.tolist() == RANKED_UM[1:] and summary["flags"] == ["1 patch(es) could not be decoded"]
    np.testing.assert_allclose(bag.features, expected(network[0], PIXELS, RANKED_UM[1:]), atol=1e-4)
    with pytest.raises(ImageError, match="none of its top patches"):
        encoded(job, network[1], count=1)


def test_a_neighbouring_core_and_ignored_areas_are_not_seen(tmp_path, job, network):
    shapes = feature(box(0, 0, 450, 640), name="A1"), feature(box(450, 0, 800, 640), name="A2")
    mask = write_geojson(tmp_path / "cores.geojson", *shapes, feature(box(0, 0, 800, 150), label="Ignore*"))
    bag, _ = encoded(SlideJob(job.path, mask=mask, region="A1"), network[1], count=1, stain=False)
    seen = PIXELS.copy()
    seen[:, 450:] = seen[:150] = 240
    np.testing.assert_allclose(bag.features, expected(network[0], seen, RANKED_UM[:1]), atol=1e-4)
