import numpy as np
import pytest
import tifffile
from making import tissue, write_tiff

from trigone.core.errors import ImageError
from trigone.core.faults import reading
from trigone.io import open_multiplex, open_slide

PIXELS = tissue(300, 200)


def with_tag(path, name, value):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags[name].overwrite(value)
    return path


def refusal(opening, path):
    with pytest.raises(ImageError) as raised:
        opening(path, mpp=1)
    assert "damaged" not in str(raised.value) and "Copy it again" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("opening", [open_slide, open_multiplex])
def test_a_known_format_or_codec_is_named(tmp_path, opening):
    (tmp_path / "a.isyntax").write_text("<DataObject/>")
    assert "iSyntax format, which Trigone does not support" in refusal(opening, tmp_path / "a.isyntax")
    assert "VSI" in refusal(opening, write_tiff(tmp_path / "a.vsi", PIXELS))  # its TIFF pages are only previews
    assert "compression JBIG" in refusal(
        opening, with_tag(write_tiff(tmp_path / "a.tif", PIXELS), "Compression", 34661)
    )


def test_other_sound_slides_say_what_to_do(tmp_path):
    (tmp_path / "a.xyz").write_bytes(bytes(range(256)))
    assert "no format that Trigone reads" in refusal(open_slide, tmp_path / "a.xyz")
    assert "uint16" in refusal(open_slide, write_tiff(tmp_path / "deep.tif", PIXELS.astype(np.uint16)))
    assert "YCbCr" in refusal(open_slide, write_tiff(tmp_path / "a.tif", PIXELS, photometric="ycbcr"))
    assert "2 focal planes" in refusal(open_slide, write_tiff(tmp_path / "z.tif", np.stack([PIXELS] * 2)))


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (NotImplementedError("method 9"), "does not support"),
        (ValueError("Unsupported TIFF compression: 9"), "does not support"),
        (ValueError("Unsupported marker type 0x8a"), "damaged"),
        (ValueError("unexpected end of data"), "damaged"),
    ],
)
def test_a_librarys_error_is_told_from_damage_when_opening_and_decoding(tmp_path, error, told):
    with pytest.raises(ImageError, match=told), reading("a.tif"):
        raise error
    with open_slide(write_tiff(tmp_path / "a.tif", PIXELS)) as slide:
        slide.note_failure((0, 0, 0), error)
        assert told in str(slide.undecodable("its tissue"))
