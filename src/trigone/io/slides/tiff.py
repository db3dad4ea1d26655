"""Aperio SVS, OME-TIFF and plain TIFF, read chunk by chunk."""

import re
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from trigone.core.arrays import Pixels
from trigone.core.faults import FileFault, unsupported
from trigone.io import ome
from trigone.io.slides.gaps import Gaps
from trigone.io.slides.jpeg import decode_jpeg, stream_head
from trigone.io.slides.source import Level, NotThisFormat, Source, downsample_of, on_white, shrunk
from trigone.io.tiff_file import largest, open_tiff, pixel_um, require_whole, scans

_VENDORS_WITH_OWN_GEOMETRY = ("is_ndpi", "is_scn", "is_bif", "is_philips")
_COLOUR_BLIND_CODECS = (1, 5, 8, 32773, 32946, 50000)  # none, LZW, Deflate, PackBits and Zstd leave YCbCr as it is


class TiffSource(Source):
    """The largest image of a TIFF file, with its pyramid. Label and macro images are never touched."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as on_failure:
            self._tiff = on_failure.enter_context(open_tiff(path))
            self._lock = threading.Lock()
            self._pages = _pyramid(self._tiff)
            first = self._pages[0][0]
            self.levels = [_level(planes[0], first) for planes in self._pages]
            self._heads = [_jpeg_head(planes[0]) for planes in self._pages]
            self._is_svs = self._tiff.is_svs
            sizes = [planes[0].databytecounts for planes in self._pages]
            self._gaps = Gaps(self.levels, sizes, spreading=self._is_svs)
            self.pixel_um = pixel_um(self._tiff, first)
            self.profile = first.iccprofile
            on_failure.pop_all()

    def read_chunk(self, level: int, row: int, column: int, shrink: int) -> Pixels:
        if (level, row, column) in self._gaps:
            return self._gaps.filled(level, row, column, shrink, self.read_chunk)
        shape, pages = self.levels[level], self._pages[level]
        down, across = shape.chunk_grid
        index = row * across + column
        page = pages[0]
        if head := self._heads[level]:
            return decode_jpeg(head, self._bytes(page, index), shrink, (shape.chunk_width, shape.chunk_height))
        if page.planarconfig == PLANARCONFIG.SEPARATE and len(pages) == 1:
            parts = [self._decode(page, index + sample * across * down) for sample in range(page.samplesperpixel)]
        else:
            parts = [self._decode(plane, index) for plane in pages]
        pixels = np.concatenate(parts, axis=2)
        if (
            self._is_svs
            and page.compression == COMPRESSION.APERIO_JP2000_YCBC
            and _lacks_subsampling(self._bytes(page, index))
        ):
            pixels = np.asarray(cv2.cvtColor(np.ascontiguousarray(pixels[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB))
        return shrunk(on_white(pixels), shrink)

    def _bytes(self, page: Any, index: int) -> bytes:
        with self._lock:
            self._tiff.filehandle.seek(page.dataoffsets[index])
            return self._tiff.filehandle.read(page.databytecounts[index])

    def _decode(self, page: Any, index: int) -> Pixels:
        return page.decode(self._bytes(page, index), index, jpegtables=page.jpegtables)[0][0]

    def close(self) -> None:
        self._tiff.close()


def _lacks_subsampling(jpeg2000: bytes) -> bool:
    """Whether a JPEG 2000 stream has no subsampling. The decoder then does not convert its YCbCr to RGB."""
    return jpeg2000[:4] == b"\xff\x4f\xff\x51" and jpeg2000[46:48] == b"\x01\x01"


def _pyramid(tiff: tifffile.TiffFile) -> list[list[Any]]:
    """Each level's pages: one, or one per colour."""
    if any(getattr(tiff, vendor) for vendor in _VENDORS_WITH_OWN_GEOMETRY) or _is_trestle(tiff):
        raise NotThisFormat
    if tiff.is_ome:
        _require_one_scene(ome.images(tiff))
    image = largest(scans(tiff))
    levels = [[page.aspage() for page in level.pages if page is not None] for level in image.levels]
    if image.kind == "svs" and len(tiff.pages) > 1:
        # tifffile always takes the second page for a thumbnail, but a file may have none.
        second = tiff.pages[1].aspage()
        if _is_level(second, levels[0][0]):
            levels = sorted([*levels, [second]], key=lambda pages: -pages[0].imagewidth)
    _require_colour(levels[0], tiff)
    levels = [pages for pages in levels if _is_colour(pages, tiff)]
    require_whole(page for pages in levels for page in pages)
    return levels


def _require_colour(pages: list[Any], tiff: tifffile.TiffFile) -> None:
    page = pages[0]
    if page.photometric == PHOTOMETRIC.RGB and len(pages) > 1:
        raise unsupported(f"{len(pages)} focal planes or pages", "Export one of them.")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in _COLOUR_BLIND_CODECS:
        raise unsupported("YCbCr colours without JPEG compression", "Export it as 8-bit RGB.")
    if not _is_colour(pages, tiff):
        kind = page.dtype or f"{page.bitspersample} bits"
        raise FileFault(
            f"has {page.samplesperpixel * len(pages)} channel(s) of {kind}, but an H&E slide is 8-bit RGB. "
            "Export it as that; if it is a fluorescence image, its modality is mif."
        )


def _is_level(page: Any, first: Any) -> bool:
    """Whether an Aperio page is the scan made smaller. Thumbnails, labels and macro images are stored in strips."""
    shrink = first.imagewidth / page.imagewidth
    is_preview = not page.is_tiled or re.search(r"\n(label|macro)", page.description)
    return not is_preview and shrink > 1 and abs(first.imagelength / shrink - page.imagelength) <= 2


def _require_one_scene(images: list[Any]) -> None:
    """Refuse a file with several scenes, since measuring only the largest would silently omit tissue."""
    sizes = [ome.pixel_um(image) for image in images]
    scenes = sizes.count(sizes[0])
    if sizes[0] and scenes > 1:
        raise FileFault(f"holds {scenes} scenes. Export each to a file of its own; a patient's images are pooled.")


def _is_trestle(tiff: tifffile.TiffFile) -> bool:
    return tiff.pages.first.software.startswith("MedScan")


def _is_colour(pages: list[Any], tiff: tifffile.TiffFile) -> bool:
    page = pages[0]
    is_rgb = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and page.samplesperpixel in (3, 4)
    is_three_planes = tiff.is_ome and len(pages) == 3 and page.samplesperpixel == 1
    return page.dtype == np.uint8 and page.bitspersample == 8 and ((is_rgb and len(pages) == 1) or is_three_planes)


def _level(page: Any, first: Any) -> Level:
    size = page.imagewidth, page.imagelength
    chunk = (page.tilewidth, page.tilelength) if page.is_tiled else (size[0], min(page.rowsperstrip, size[1]))
    return Level(*size, downsample_of(size, (first.imagewidth, first.imagelength)), *chunk)


def _jpeg_head(page: Any) -> bytes | None:
    if page.compression != COMPRESSION.JPEG or page.samplesperpixel != 3 or page.planarconfig != PLANARCONFIG.CONTIG:
        return None
    return stream_head(page.jpegtables, rgb=page.photometric == PHOTOMETRIC.RGB)
