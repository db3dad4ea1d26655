import h5py
import numpy as np
import pytest

from trigone.core.bag import FeatureBag
from trigone.core.errors import ImageError
from trigone.io.feature_files import is_feature_file, read_bag, write_bag

# Two pieces of tissue, each on a grid of its own, in pixels of 0.25 µm.
XY_PX = np.array([(x + 512 * i, y + 512 * j) for x, y in ((100, 300), (5000, 317)) for i, j in np.ndindex(3, 2)])
VALUES = np.random.default_rng(0).normal(size=(12, 8)).astype(np.float16)
TRIDENT = {"patch_size": 256, "patch_size_level0": 512, "level0_magnification": 40, "target_magnification": 20}


def written(path, attributes=(), **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        for holder, values in dict(attributes).items():
            file[holder].attrs.update(values)
    return path


@pytest.mark.parametrize(
    ("datasets", "attributes", "mpp", "encoder"),
    [
        ({"features": VALUES, "coords": XY_PX}, {}, 0.25, "unnamed encoder of 8 features, patches of about 128 µm"),
        (
            {"features": VALUES, "coords": XY_PX},
            {"coords": TRIDENT, "features": {"encoder": "uni_v1", "name": "a patient's name"}},
            None,
            "TRIDENT's uni_v1, 128 µm patches",
        ),
        *(
            (
                {"feats": VALUES, "coords": XY_PX / 4},
                {"/": {"unit": "um", size: 128.0, "extractor": np.bytes_("virchow")}},
                mpp,
                "STAMP's virchow, 128 µm patches",
            )
            for size, mpp in (("tile_size", None), ("tile_size_um", 0.5))
        ),
    ],
)
def test_each_tools_file_gives_the_same_bag_and_survives_a_copy(tmp_path, datasets, attributes, mpp, encoder):
    bag = read_bag(written(tmp_path / "a.h5", attributes, **datasets), mpp=mpp)
    write_bag(bag, tmp_path / "copy.h5")
    for each in (bag, read_bag(tmp_path / "copy.h5", mpp=3)):
        assert (each.patch_um, each.encoder, each.features.dtype) == (128, encoder, np.float32)
        assert np.array_equal(each.features, VALUES) and np.array_equal(each.xy_um, XY_PX / 4)


@pytest.mark.parametrize("mpp", [None, 0.25])
@pytest.mark.parametrize("microns", [None, 512])
@pytest.mark.parametrize("cached", [False, True])
def test_stamp_1_counts_224_px_to_a_patch_whatever_the_slides_pixels(tmp_path, mpp, microns, cached):
    places = np.array([(3, 0), (4, 0), (0, 1), (9, 1), (2, 5)])  # x and y, row by row
    coords = 224 * (places[:, ::-1] if cached else places)
    name = "STAMP-extract-001_01-10-2023_xiyuewang-ctranspath-7c998680"
    path = written(
        tmp_path / "a.h5", {"/": {"extractor": name}}, feats=VALUES[:5], coords=coords, augmented=[False] * 5
    )
    if microns:
        (tmp_path / "info.json").write_text(f'{{"microns": {microns}, "patch_size": 224}}')
    bag, width = read_bag(path, mpp=mpp), microns or 256
    assert (bag.patch_um, bag.encoder) == (width, f"STAMP's {name}, {width} µm patches")
    np.testing.assert_allclose(bag.xy_um, places * width)


def test_another_tools_feats_stay_in_the_slides_pixels(tmp_path):
    path = written(tmp_path / "a.h5", feats=VALUES, coords=XY_PX, augmented=[False] * 12)
    assert np.array_equal(read_bag(path, mpp=0.25).xy_um, XY_PX / 4)


def test_scanners_of_one_magnification_agree_and_another_magnification_does_not(tmp_path):
    clam = written(tmp_path / "a.h5", features=VALUES, coords=XY_PX)
    trident = written(tmp_path / "b.h5", {"coords": TRIDENT}, features=VALUES, coords=XY_PX)
    for path in (clam, trident):
        assert len({read_bag(path, mpp=mpp).encoder for mpp in (0.206, 0.2527)}) == 1
        assert read_bag(path, mpp=0.206).patch_um == pytest.approx(105.472)
    assert read_bag(clam, mpp=0.5).encoder != read_bag(clam, mpp=0.25).encoder


@pytest.mark.parametrize(
    ("changes", "attributes", "mpp", "message"),
    [
        ({}, {}, None, "in pixels. .* mpp column"),
        ({}, {}, 40, "40 µm is no size"),
        ({"features": None}, {}, 1, "not the list of patches"),
        ({"coords": None}, {}, 1, '"coords" for each patch'),
        ({"features": VALUES[0]}, {}, 1, "a row of features"),
        ({}, {"/": {"feat_type": "slide"}}, 1, "a row of features"),
        ({"coords": XY_PX[1:]}, {}, 1, r"12 patches, but coords of shape \(11, 2\)"),
        ({"features": VALUES[:0], "coords": XY_PX[:0]}, {}, 1, "holds no patch"),
        ({"features": VALUES[:1], "coords": XY_PX[:1]}, {}, 1, "width is unknown"),
        ({"features": np.where(np.arange(12)[:, None] == 4, np.inf, VALUES)}, {}, 1, "first in patch 5"),
        ({}, {"/": {"unit": "um"}}, 1, "tile_size_um"),
        ({}, {"/": {"trigone_format": 2}}, 1, "later Trigone"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, changes, attributes, mpp, message):
    datasets = {
        key: value for key, value in ({"features": VALUES, "coords": XY_PX} | changes).items() if value is not None
    }
    with pytest.raises(ImageError, match=f"^a.h5 .*{message}"):
        read_bag(written(tmp_path / "a.h5", attributes, **datasets), mpp=mpp)


def test_missing_cut_pickled_and_huge_files_are_refused(tmp_path):
    write_bag(FeatureBag(VALUES, XY_PX, 128, "any"), tmp_path / "cut.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "cut.h5").read_bytes()[:-100])
    (tmp_path / "a.pt").touch()
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        for name, width in (("features", 4096), ("coords", 2)):
            file.create_dataset(name, (10**7, width), "f4", chunks=True)
    for name, message in {"none.h5": "missing", "cut.h5": "cut short", "a.pt": "h5_files", "huge.h5": "limit"}.items():
        assert is_feature_file(tmp_path / name)
        with pytest.raises(ImageError, match=message):
            read_bag(tmp_path / name)
    assert not is_feature_file("a.svs")
