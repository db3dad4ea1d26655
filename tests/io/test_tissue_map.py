import numpy as np
import pytest
import tifffile
from making import write_map

from trigone import TissueMap
from trigone.core.errors import ImageError
from trigone.core.tissue_map import PixelFrame
from trigone.io import read_tissue_map, write_tissue_map


@pytest.mark.parametrize("shape", [(5, 7), (1, 1), (3, 4), (4, 3)])
def test_a_map_reads_back_whole_and_equal_maps_are_equal_files(tmp_path, shape):
    values = np.random.default_rng(0).dirichlet(np.ones(3), shape).transpose(2, 0, 1).astype(np.float32)
    values[:, 0, 0] = np.nan
    written = TissueMap(
        values,
        ("tumour", "<Drüse> & co", "empty"),
        63.872,
        127.744,
        "m",
        'a <b> & "c"',
        PixelFrame(0.499, (9, 8), (1, 2)),
    )
    for name in "ab":
        write_tissue_map(written, tmp_path / f"{name}.ome.tif")
    read = read_tissue_map(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(read.probabilities, values)
    assert vars(read) | {"probabilities": 0} == vars(written) | {"probabilities": 0}
    assert (tmp_path / "a.ome.tif").read_bytes() == (tmp_path / "b.ome.tif").read_bytes()
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        assert 'PhysicalSizeX="63.872"' in tiff.ome_metadata and tiff.series[0].axes[0] == "C"


def test_another_programs_spellings_are_merged_and_empty_is_added_last(tmp_path):
    read = read_tissue_map(write_map(tmp_path / "a.ome.tif", [[0, 1, 2]], ["TUM", "Mucus", "Tumor area"], 100))
    assert (read.classes, read.labels.tolist(), read.stride_um) == (("tumour", "Mucus", "empty"), [[0, 1, 0]], 100)


def test_values_that_are_no_probabilities_and_unnamed_channels_are_refused(tmp_path):
    with pytest.raises(ImageError, match="sum to 1"):
        read_tissue_map(write_map(tmp_path / "a.ome.tif", [[0, 9]]))
    tifffile.imwrite(tmp_path / "b.ome.tif", np.full((2, 5, 5), 0.5, np.float32))
    with pytest.raises(ImageError, match="Name every channel"):
        read_tissue_map(tmp_path / "b.ome.tif")
