"""The parts of OME-XML that Trigone reads and writes."""

import math
import re
import uuid
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
import xxhash

from trigone.io.lengths import leading_number, um_per


@lru_cache(maxsize=1)
def _root(xml: str) -> ElementTree.Element:
    return ElementTree.fromstring(xml)


def all_images(tiff: tifffile.TiffFile) -> list[ElementTree.Element]:
    """Every `Pixels` element, in the order of tifffile's series."""
    return _root(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels")


def size(image: ElementTree.Element, axes: str) -> int:
    """The product of the image's sizes along `axes`, which are some of XYCZT."""
    return math.prod(abs(int(image.get(f"Size{axis}", 1))) for axis in axes)


def is_preview(name: str) -> bool:
    """Whether an image's name says that it shows the slide's label or an overview. Those often show patients' names."""
    return re.search(r"(^|- )(label|macro|overview|thumbnail)( image)?$", name, re.IGNORECASE) is not None


def images(tiff: tifffile.TiffFile) -> list[ElementTree.Element]:
    """The `Pixels` elements of the file's images that are not previews, largest first."""
    found = _root(tiff.ome_metadata or "").iterfind("{*}Image")
    pixels = [each for image in found if not is_preview(image.get("Name", "")) for each in image.iterfind("{*}Pixels")]
    return sorted(pixels, key=lambda each: -size(each, "XY"))


def pixel_um(image: ElementTree.Element) -> tuple[float, float] | None:
    """A pixel's width and height, if both are given in a unit of length."""
    sizes = [
        leading_number(image.get(f"PhysicalSize{axis}")) * um_per(image.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "XY"
    ]
    return (sizes[0], sizes[1]) if all(0 < side < math.inf for side in sizes) else None


def channel_names(image: ElementTree.Element) -> list[str]:
    """Each channel's name, or "" where it has none."""
    return [channel.get("Name", "") for channel in image.iterfind("{*}Channel")]


def key_values(tiff: tifffile.TiffFile) -> dict[str, str]:
    """The entries of all the file's map annotations."""
    entries = _root(tiff.ome_metadata or "").iterfind(".//{*}MapAnnotation/{*}Value/{*}M")
    return {entry.get("K", ""): entry.text or "" for entry in entries}


def metadata(planes: np.ndarray, names: Sequence[str], size_um: float, entries: dict[str, str]) -> dict[str, Any]:
    """What tifffile writes as the OME-XML of contiguous `planes`, with `entries` for `key_values`."""
    return {
        "axes": "CYX",
        "UUID": f"urn:uuid:{uuid.UUID(bytes=xxhash.xxh3_128_digest(planes.data))}",  # equal images are equal files
        "PhysicalSizeX": size_um,
        "PhysicalSizeY": size_um,
        "Channel": {"Name": list(names)},
        "MapAnnotation": entries,
    }
