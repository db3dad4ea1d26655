"""Checks and metadata that all the TIFF readers share."""

import logging
import math
import re
import struct
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import tifffile

from trigone.core import limits
from trigone.core.faults import FileFault, unsupported
from trigone.io import ome
from trigone.io.lengths import leading_number, um_per

_UM_PER_RESOLUTION_UNIT = {2: 25_400.0, 3: 10_000.0, 4: 1_000.0, 5: 1.0}
_MOST_PAGES = 10_000_000  # that stale OME-XML may imply, as when it describes the scan that a crop came from

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what matters in a damaged file becomes an error


def open_tiff(path: Path) -> tifffile.TiffFile:
    """The open file, once it is safe to ask for its series."""
    with ExitStack() as on_failure:
        tiff = on_failure.enter_context(tifffile.TiffFile(path))
        if not tiff.pages:
            raise FileFault("is cut short: its table of contents lies past the end of the file. Copy it again.")
        _refuse_loop(tiff)
        _recover_description(tiff.pages.first)
        if tiff.is_ome:
            with suppress(ParseError):  # tifffile does without the XML then
                for image in ome.all_images(tiff):
                    _check_planes(tiff, image)
        on_failure.pop_all()
        return tiff


def _recover_description(page: Any) -> None:
    """tifffile drops a description that has bytes which are not text, and with it the format and the pixel size."""
    if isinstance(stored := page.tags.valueof("ImageDescription"), bytes):
        page.description = stored.decode(errors="replace").strip("\0")


def _refuse_loop(tiff: tifffile.TiffFile) -> None:
    """Refuse a file whose chain of pages has a loop, which tifffile would follow for ever."""
    file = tiff.filehandle
    form = tiff.tiff
    offset = tiff.pages.first.offset
    seen = set()
    with suppress(struct.error):  # the file ends here; its reader reports that
        while 0 < offset < file.size:
            if offset in seen:
                raise FileFault("is damaged: its table of contents runs in a circle. Copy it again.")
            seen.add(offset)
            file.seek(offset)
            (tags,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
            file.seek(min(offset + form.tagnosize + tags * form.tagsize, file.size))
            (offset,) = struct.unpack(form.offsetformat, file.read(form.offsetsize))


def _check_planes(tiff: tifffile.TiffFile, image: Element) -> None:
    """Limit the number of planes that the OME-XML implies, since tifffile makes a list of them all."""
    blocks = image.findall("{*}TiffData")
    counts = [int(block.get(key, 0)) for block in blocks for key in ("PlaneCount", "NumPlanes")]
    limits.CHANNELS.check(max([ome.size(image, "CZT"), *counts]))
    first = int(blocks[0].get("IFD", 0)) if blocks else 0
    if first < len(tiff.pages) and ome.size(image, "XYCZT") > _MOST_PAGES * tiff.pages[first].size:
        raise FileFault("is damaged: its OME-XML states a size far beyond that of its pixels. Export it again.")


def scans(tiff: tifffile.TiffFile) -> list[Any]:
    """The series that are not previews."""
    return [series for series in tiff.series if not ome.is_preview(series.name)]


def largest(series: Iterable[Any]) -> Any:
    return max(series, key=lambda each: each.keyframe.imagewidth * each.keyframe.imagelength)


def require_whole(pages: Iterable[Any]) -> None:
    """Each page must list a tile or strip for all of the size that it states, within the file, and be decodable."""
    for page in pages:
        _require_decodable(page.keyframe)
        is_plain = page.is_final and sum(page.databytecounts) >= page.nbytes > 0  # however its strips are counted
        if not (is_plain or 0 < math.prod(page.chunked) <= len(page.dataoffsets)):
            raise FileFault("is damaged: it states a size that its tiles or strips do not fill. Copy it again.")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
            raise FileFault("is cut short: some of its pixels lie past the end of the file. Copy it again.")


def _require_decodable(page: Any) -> None:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise unsupported(f"the compression {getattr(page.compression, 'name', page.compression)}")
    if page.dtype is None:
        raise unsupported(f"samples of {page.bitspersample} bits")


def read_series(series: Any) -> Any:
    """All of a series, whose size the caller has checked."""
    require_whole(page for page in series.pages if page is not None)
    if series.keyframe.is_contiguous and series.nbytes > series.parent.filehandle.size and not series.is_multifile:
        raise FileFault("is cut short: it states more pixels than it has bytes for. Copy it again.")
    if series.keyframe.is_tiled:  # a tile is decoded whole, however little of it the image fills
        limits.MULTIPLEX_PIECE.check(piece_bytes(series.keyframe))
    return series.asarray()


def piece_bytes(page: Any) -> int:
    """The size of one tile or strip, decoded."""
    return math.prod(page.chunks) * page.dtype.itemsize


def pixel_um(tiff: tifffile.TiffFile, page: Any) -> tuple[float, float] | None:
    """A pixel's width and height, as the file states them."""
    size = ome.pixel_um(ome.images(tiff)[0]) if tiff.is_ome else None
    if size:
        return size
    stated = re.search(r"\|\s*MPP\s*=([^|]*)", page.description) if tiff.is_svs else None
    if stated and (mpp := leading_number(stated[1])):
        return mpp, mpp
    unit_um = _UM_PER_RESOLUTION_UNIT.get(page.resolutionunit)
    if tiff.is_imagej:
        unit_um = um_per(str((tiff.imagej_metadata or {}).get("unit", ""))) or unit_um
    if unit_um is None or "XResolution" not in page.tags or not all(page.resolution):
        return None
    return unit_um / page.resolution[0], unit_um / page.resolution[1]
