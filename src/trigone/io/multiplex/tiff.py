"""QPTIFF, OME-TIFF, ImageJ and plain TIFF, read chunk by chunk."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, PLANARCONFIG

from trigone.core import limits
from trigone.core.faults import FileFault
from trigone.io import ome
from trigone.io.multiplex.image import Multiplex, channel_names, choose_scene, scene_names
from trigone.io.slides.source import downsample_of
from trigone.io.tiff_file import largest, open_tiff, piece_bytes, pixel_um, require_whole, scans

# Decoded chunks are kept for neighbouring blocks. Strips span the image, so a whole row of blocks shares them.
_KEPT_TILES_MB, _KEPT_STRIPS_MB = 192, 1024
Plane = tuple[Any, int]  # a page, and a sample of it


class TiffMultiplex(Multiplex):
    """A multiplex TIFF. Its thumbnail, overview and label pages are never read."""

    def __init__(self, path: Path, mpp: float | None, region: str | None) -> None:
        super().__init__(path, mpp)
        with ExitStack() as on_failure:
            self._tiff = tiff = on_failure.enter_context(open_tiff(path))
            scenes = _scenes(tiff)
            self.scenes = scene_names([series.name for series in scenes])
            series = scenes[choose_scene(self.scenes, region)]
            self._planes = self._pyramid(series)
            first = self._planes[1][0][0]
            self.shape = (first.imagelength, first.imagewidth)
            self.dtype = np.dtype(series.dtype)
            self.channels = channel_names(_names(tiff, series, self._planes[1]), len(self._planes[1]))
            self.pixel_um = pixel_um(tiff, first)
            self.is_colour = first.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and self.dtype == np.uint8
            self._kept: OrderedDict[tuple[int, int], np.ndarray] = OrderedDict()
            self._room = max((_KEPT_TILES_MB if first.is_tiled else _KEPT_STRIPS_MB) * limits.MB, piece_bytes(first))
            self._lock = threading.Lock()
            on_failure.pop_all()

    def _pyramid(self, series: Any) -> dict[int, list[Plane]]:
        if "Z" in series.axes and len(series.axes.replace("S", "")) > 3:
            raise FileFault("is a stack of focal planes. Export one plane, or their projection.")
        if any(page is None or page.parent is not self._tiff for page in series.pages):
            raise FileFault("lacks some of its channels' pixels. Export them all to one file.")
        levels: dict[int, list[Plane]] = {}
        full = series.keyframe.imagewidth, series.keyframe.imagelength
        for level in series.levels:
            pages = [page.aspage() for page in level.pages if page is not None]
            limits.CHANNELS.check(sum(page.samplesperpixel for page in pages))
            planes = [(page, sample) for page in pages for sample in range(page.samplesperpixel)]
            factor = downsample_of((pages[0].imagewidth, pages[0].imagelength), full)
            if not levels or (len(planes) == len(levels[1]) and np.log2(factor).is_integer()):
                levels.setdefault(int(factor), planes)
        if len(levels[1]) * full[0] * full[1] != series.size:
            raise FileFault("does not list all its planes. Save it as OME-TIFF.")
        if _lacks_pages(self._tiff):
            raise FileFault("is cut short: some of its channels lie past the end of the file. Copy it again.")
        pages = [page for planes in levels.values() for page, sample in planes if sample == 0]
        require_whole(pages)
        limits.MULTIPLEX_PIECE.check(max((piece_bytes(page) for page in pages if not page.is_final), default=0))
        return levels

    def _levels(self, channel: int) -> Sequence[int]:
        return list(self._planes)

    def _read(self, channel: int, level: int, top: int, left: int, height: int, width: int) -> np.ndarray:
        page, sample = self._planes[level][channel]
        bottom, right = min(top + height, page.imagelength), min(left + width, page.imagewidth)
        pixels = np.zeros((max(bottom - top, 0), max(right - left, 0)), self.dtype)
        separate = page.planarconfig == PLANARCONFIG.SEPARATE
        plane, sample = (sample, 0) if separate else (0, sample)
        if page.is_final:
            stored = np.memmap(self.path, self._tiff.byteorder + self.dtype.char, "r", page.dataoffsets[0], page.shaped)
            pixels[:] = stored[plane, 0, top:bottom, left:right, sample]
            return pixels
        tall, wide = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        down, across = -(-page.imagelength // tall), -(-page.imagewidth // wide)
        for y in range(top // tall * tall, bottom, tall):
            for x in range(left // wide * wide, right, wide):
                index = (plane * down + y // tall) * across + x // wide
                if page.databytecounts[index]:
                    y0, x0, y1, x1 = max(y, top), max(x, left), min(y + tall, bottom), min(x + wide, right)
                    part = self._chunk(page, index)[y0 - y : y1 - y, x0 - x : x1 - x, sample]
                    pixels[y0 - top : y1 - top, x0 - left : x1 - left] = part
        return pixels

    def _chunk(self, page: Any, index: int) -> np.ndarray:
        key = page.offset, index
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
            self._tiff.filehandle.seek(page.dataoffsets[index])
            data = self._tiff.filehandle.read(page.databytecounts[index])
        chunk = page.decode(data, index, jpegtables=page.jpegtables)[0][0]
        with self._lock:
            if self._kept.setdefault(key, chunk) is chunk:
                self._room -= chunk.nbytes
            while self._room < 0:
                self._room += self._kept.popitem(last=False)[1].nbytes
        return chunk

    def close(self) -> None:
        self._tiff.close()


def _lacks_pages(tiff: tifffile.TiffFile) -> bool:
    """Whether the last page points to another, beyond the file's end. tifffile would go on without those channels."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _scenes(tiff: tifffile.TiffFile) -> list[Any]:
    """The largest image, or in an OME-TIFF all that have its channels and pixel size."""
    first = largest(scans(tiff))
    if first.kind != "ome":
        return [first]
    described = dict(zip(map(id, tiff.series), ome.all_images(tiff), strict=False))

    def kind(series: Any) -> tuple:
        return series.axes, len(series.pages), series.dtype, ome.pixel_um(described[id(series)])

    return [series for series in scans(tiff) if kind(series) == kind(first)]


def _names(tiff: tifffile.TiffFile, series: Any, planes: list[Plane]) -> list[str]:
    if tiff.is_ome:
        return ome.channel_names(ome.all_images(tiff)[tiff.series.index(series)])
    if tiff.is_imagej:
        labels = (tiff.imagej_metadata or {}).get("Labels", [])
        return [labels] if isinstance(labels, str) else labels
    return [_page_name(page) for page, _ in planes]


def _page_name(page: Any) -> str:
    """Akoya describes each page in XML, where `Biomarker` is the marker and `Name` its dye."""
    if not page.description.startswith("<?xml"):
        return page.tags.valueof("PageName", "")
    root = ElementTree.fromstring(page.description)
    names = ((root.findtext(tag) or "").strip() for tag in ("Biomarker", "Name", "CompartmentType"))
    return next((name for name in names if name not in ("", "None")), root.tag)
