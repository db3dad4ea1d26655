"""PNG, JPEG and other plain pictures: a field of view, or a training tile."""

import warnings
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from trigone.core import limits
from trigone.core.arrays import Pixels
from trigone.core.errors import cause
from trigone.core.faults import FileFault, reading
from trigone.io.slides.source import Level, Source, on_white, shrunk

_CHUNK_PX = 512


class ToSrgb:
    """Converts pixels from an ICC profile's colours to sRGB, in any thread."""

    def __init__(self, profile: bytes | None) -> None:
        self._transform = None
        if not profile:
            return
        try:
            source = ImageCms.ImageCmsProfile(BytesIO(profile))
            intent = ImageCms.Intent(ImageCms.getDefaultIntent(source))
            self._transform = ImageCms.buildTransform(
                source, ImageCms.createProfile("sRGB"), "RGB", "RGB", intent, ImageCms.Flags.NOCACHE
            )
        except (OSError, ImageCms.PyCMSError) as error:
            raise FileFault(f"has a colour profile that cannot be applied ({cause(error)}).") from error

    def __call__(self, pixels: Pixels) -> Pixels:
        return pixels if self._transform is None else np.array(self._transform.apply(Image.fromarray(pixels)))


class PictureSource(Source):
    """A picture, held whole. Its dots per inch describe a print, so it has no pixel size."""

    def __init__(self, path: Path) -> None:
        with _opened(path) as picture:
            limits.PICTURE.check(picture.width * picture.height)
            if picture.mode not in ("RGB", "RGBA", "P"):
                raise FileFault(f"has pixels of kind {picture.mode}, but H&E is 8-bit RGB. Export it as that.")
            self.profile = picture.info.get("icc_profile")
            self.pixels = on_white(np.asarray(picture.convert("RGBA")))
            self.levels = [Level(*picture.size, 1, _CHUNK_PX, _CHUNK_PX)]

    def read_chunk(self, level: int, row: int, column: int, shrink: int) -> Pixels:
        y, x = row * _CHUNK_PX, column * _CHUNK_PX
        return shrunk(self.pixels[y : y + _CHUNK_PX, x : x + _CHUNK_PX], shrink)


def _opened(path: Path) -> Image.Image:
    """Open a picture under Trigone's size limit. Pillow would warn at half of it, and refuses a little above it."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path)
    except Image.DecompressionBombError:
        raise limits.PICTURE.fault() from None


def read_picture(path: Path) -> Pixels:
    """A picture's pixels in sRGB, converted exactly as a slide's are."""
    with reading(str(path), "cannot be read ({}). Copy it again, or remove it."):
        source = PictureSource(path)
        return ToSrgb(source.profile)(source.pixels)
