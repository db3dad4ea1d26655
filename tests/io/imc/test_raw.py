import zipfile

import numpy as np
import pytest
import readimc
import tifffile
from imc_files import counts, write_mcd, write_txt
from oversized import planned

from trigone.core.errors import ImageError
from trigone.io.imc.formats import list_regions, read_region, region_names, txt_files_of
from trigone.io.imc.stack import read_mask, write_mask
from trigone.io.imc_image import ImcImage, read_imc_image, write_imc_image

RECORD = 4 * 6


@pytest.mark.parametrize("region", ["ROI_002", "2", "002", "slide_002"])
def test_an_acquisition_is_picked_by_description_number_or_name(tmp_path, region):
    raw = read_region(write_mcd(tmp_path / "slide.mcd", [counts(0), counts(1)]), region)
    assert np.array_equal(raw.planes, counts(1))
    assert (raw.acquisition.channels, raw.acquisition.mpp, raw.acquired) == (("Ir191", "Nd142", "Sm152"), 1, 1)


def test_a_missing_or_wrong_region_lists_the_choices(tmp_path):
    path = write_mcd(tmp_path / "slide.mcd", [counts()] * 3, descriptions=["A1", "A1", "7"])
    assert region_names(list_regions(path)) == ["slide_001", "slide_002", "slide_003"]
    for region in ("", "A1", "B9"):
        with pytest.raises(ImageError, match='write "slide_001", "slide_002" or "slide_003"'):
            read_region(path, region)


def test_what_was_not_acquired_is_missing_and_not_zero(tmp_path):
    path = write_mcd(tmp_path / "slide.mcd", [counts()] * 3, keep_bytes={1: 12 * RECORD, 2: 0, 3: 12 * RECORD + 7})
    raw = read_region(path, "1")
    assert raw.acquired == 12 / 48
    assert np.isnan(raw.planes.reshape(3, -1)[:, 12:]).all()
    assert np.array_equal(raw.planes[:, 0], counts()[:, 0])
    with pytest.raises(ImageError, match="never acquired"):
        read_region(path, "2")
    with pytest.raises(ImageError, match="is damaged"):
        read_region(path, "3")


@pytest.mark.parametrize("kept", [0, 12 * RECORD, 12 * RECORD + 7])
def test_the_txt_file_stands_in_for_a_damaged_acquisition(tmp_path, kept):
    path = write_mcd(tmp_path / "slide.mcd", [counts(0), counts(1)], keep_bytes={2: kept})
    write_txt(tmp_path / "slide_ROI_001_1.txt", counts(5))
    write_txt(tmp_path / "slide_ROI_002_2.txt", counts(1))
    whole, recovered = read_region(path, "ROI_001"), read_region(path, "ROI_002")
    assert np.array_equal(whole.planes, counts(0)) and not whole.recovered
    assert np.array_equal(recovered.planes, counts(1)) and recovered.recovered


def test_the_txt_file_stands_in_for_a_large_acquisition_that_was_barely_begun(tmp_path):
    path = planned(tmp_path / "slide.mcd", 20_000)
    write_txt(tmp_path / "slide_ROI_001_1.txt", counts(5))
    assert np.array_equal(read_region(path, "ROI_001").planes, counts(5))


def test_a_truncated_mcd_is_named_or_recovered(tmp_path):
    path = write_mcd(tmp_path / "a.mcd", [counts(0), counts(1)])
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(ImageError, match=r"a\.mcd is damaged or cut short"):
        read_region(path, "ROI_002")
    write_txt(tmp_path / "a_ROI_002_2.txt", counts(1))
    write_txt(tmp_path / "a_b_ROI_001_1.txt", counts(7))
    write_mcd(tmp_path / "a_b.mcd", [counts(7)])
    assert [each.name for each in txt_files_of(path)] == ["a_ROI_002_2.txt"]
    assert np.array_equal(read_region(path, "ROI_002").planes, counts(1))
    with pytest.raises(ImageError, match="no TXT file has the region"):
        read_region(path, "ROI_001")


def test_a_txt_file_that_was_cut_short_is_partly_acquired(tmp_path):
    path = write_txt(tmp_path / "a.txt", counts())
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:45]) + lines[45][:9])
    assert read_region(path, "").acquired == 44 / 48


def test_a_zip_file_gives_its_acquisitions_in_any_order(tmp_path):
    mcd, txt = write_mcd(tmp_path / "s.mcd", [counts(0), counts(1)]), write_txt(tmp_path / "lone.txt", counts(2))
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(mcd, "deep/s.mcd")
        archive.write(txt, "lone.txt")
        archive.writestr("__MACOSX/._s.mcd", "junk")
        archive.writestr("notes.txt", "nothing")
    assert region_names(list_regions(path)) == ["ROI_001", "ROI_002", "lone"]
    for region, seed in (("ROI_002", 1), ("ROI_001", 0), ("lone", 2)):
        assert np.array_equal(read_region(path, region).planes, counts(seed))


@pytest.mark.parametrize("layout", ["imagej", "pages", "last", "ome"])
def test_tiffs_of_each_layout(tmp_path, layout):
    path, planes = tmp_path / "a.tiff", counts()
    if layout == "pages":
        for plane in planes:
            tifffile.imwrite(path, plane, append=True)
    elif layout == "last":
        tifffile.imwrite(path, planes.transpose(1, 2, 0), photometric="minisblack", planarconfig="contig")
    else:
        names = {"Channel": {"Name": ["DNA1(Ir191Di)", "142Nd_CK", "Sm152"]}} if layout == "ome" else {}
        tifffile.imwrite(path, planes, photometric="minisblack", metadata={"axes": "CYX", **names}, **{layout: True})
    raw = read_region(path, "")
    assert np.array_equal(raw.planes, planes)
    assert raw.acquisition.channels == (("Ir191", "Nd142", "Sm152") if layout == "ome" else ("", "", ""))


def test_labels_past_sixteen_bits_stay_apart(tmp_path):
    write_mask(labels := np.array([[0, 65535], [65536, 70000]]), tmp_path / "m.tiff")
    assert np.array_equal(read_mask(tmp_path / "m.tiff"), labels)
    tifffile.imwrite(tmp_path / "m.tiff", labels / 7)
    with pytest.raises(ImageError, match="is no mask"):
        read_mask(tmp_path / "m.tiff")


def test_an_extracted_image_reads_back(tmp_path):
    (planes := counts())[1] = np.nan
    write_imc_image(ImcImage(planes, ("TGF-β", "a<b", "c"), 0.5), path := tmp_path / "image.ome.tif")
    image = read_imc_image(path)
    assert (image.channels, image.mpp) == (("TGF-β", "a<b", "c"), 0.5)
    assert np.array_equal(image.pixels, planes, equal_nan=True)
    assert np.array_equal(read_imc_image(path, ("c", "TGF-β")).pixels, planes[[2, 0]])


def test_real_files_read_as_readimc_reads_them(shared):
    data = shared / "data/imc/bodenmiller_testdata"
    for path in sorted(data.glob("raw/*/*.mcd")):
        with readimc.MCDFile(path) as file:
            expected = [file.read_acquisition(each) for each in file.slides[0].acquisitions]
        for listed, planes in zip(list_regions(path), expected, strict=True):
            assert np.array_equal(listed.first.read(), planes)
            assert np.abs(listed.places[1].read() - planes).max() < 0.00051
    zipped = read_region(data / "zipped/20210305_NE_mockData1.zip", "ROI_002")
    assert np.array_equal(zipped.planes, read_region(next(data.glob("raw/*1/*.mcd")), "ROI_002").planes)


@pytest.mark.parametrize(("encoding", "label"), [("cp1252", "Kératine"), ("utf-16", "ERα"), ("gbk", "角蛋白")])
@pytest.mark.parametrize(("separator", "decimal"), ["\t.", "\t,", ";,", ",."])
def test_a_txt_file_as_a_spreadsheet_saves_it(tmp_path, encoding, label, separator, decimal):
    path = write_txt(tmp_path / "a.txt", counts() / 4, {"Ir191": "DNA", "Nd142": "LABEL", "Sm152": "CD45"})
    text = path.read_text().replace("LABEL", label).replace(".", decimal).replace("\t", separator)
    path.write_text(text, encoding=encoding, newline="\r\n")
    raw = read_region(path, "")
    assert raw.acquisition.labels == ("DNA", label, "CD45") and np.array_equal(raw.planes, counts() / 4)


def test_sound_files_that_are_not_supported_are_not_called_damaged(tmp_path):
    tifffile.imwrite(tmp_path / "depth.tiff", np.zeros((2, 3, 6, 8), np.float32), imagej=True)
    (tmp_path / "other.txt").write_text("X\tY\tCD3\n0\t0\t1\n")
    mcd = write_mcd(tmp_path / "wide.mcd", [counts()])
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(mcd, "a.mcd")
    packed = (tmp_path / "a.zip").read_bytes()
    entry = packed.rindex(b"PK\x01\x02")
    for name, offset, value in (("locked.zip", 8, 1), ("deflate64.zip", 10, 9)):
        (tmp_path / name).write_bytes(packed[: entry + offset] + bytes([value]) + packed[entry + offset + 1 :])
    mcd.write_bytes(mcd.read_bytes().replace(*(f"<ValueBytes>{size}".encode("utf-16-le") for size in (4, 8))))
    expected = {
        "depth.tiff": "uses the axes ZCYX",
        "other.txt": "does not start with the instrument's header",
        "wide.mcd": "uses values of 8 bytes",
        "locked.zip": "uses a password",
        "deflate64.zip": "uses a kind of zip compression",
    }
    for name, words in expected.items():
        with pytest.raises(ImageError, match=f"^{name} {words}"):
            read_region(tmp_path / name, "")
    with pytest.raises(ImageError, match="is not a TIFF"):
        read_mask(tmp_path / "mask.png")
