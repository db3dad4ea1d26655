"""The parts of OME-XML that Trigone reads."""

import re
from xml.etree import ElementTree

import tifffile

_UM_PER_UNIT = {"m": 1e6, "cm": 1e4, "mm": 1e3, "µm": 1.0, "μm": 1.0, "um": 1.0, "nm": 1e-3}


def is_preview(name: str) -> bool:
    """Whether an image's name says that it shows the slide's label or an overview. Those often show patients' names."""
    return re.search(r"(^|- )(label|macro|overview|thumbnail)( image)?$", name, re.IGNORECASE) is not None


def images(tiff: tifffile.TiffFile) -> list[ElementTree.Element]:
    """The `Pixels` elements of the file's images that are not previews, largest first."""
    found = ElementTree.fromstring(tiff.ome_metadata or "").iterfind("{*}Image")
    pixels = [each for image in found if not is_preview(image.get("Name", "")) for each in image.iterfind("{*}Pixels")]
    return sorted(pixels, key=lambda each: -int(each.attrib["SizeX"]) * int(each.attrib["SizeY"]))


def pixel_um(image: ElementTree.Element) -> tuple[float, float] | None:
    """A pixel's width and height, if both are given in a unit of length."""
    sizes = [
        float(image.get(f"PhysicalSize{axis}", 0)) * _UM_PER_UNIT.get(image.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    ]
    return (sizes[0], sizes[1]) if all(sizes) else None


def channel_names(image: ElementTree.Element) -> list[str]:
    """Each channel's name, or "" where it has none."""
    return [channel.get("Name", "") for channel in image.iterfind("{*}Channel")]


def key_values(tiff: tifffile.TiffFile) -> dict[str, str]:
    """The entries of all the file's map annotations."""
    entries = ElementTree.fromstring(tiff.ome_metadata or "").iterfind(".//{*}MapAnnotation/{*}Value/{*}M")
    return {entry.get("K", ""): entry.text or "" for entry in entries}
