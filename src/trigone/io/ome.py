"""The parts of OME-XML that Trigone reads."""

from xml.etree import ElementTree

import tifffile

_UM_PER_UNIT = {"m": 1e6, "cm": 1e4, "mm": 1e3, "µm": 1.0, "μm": 1.0, "um": 1.0, "nm": 1e-3}


def largest_image(tiff: tifffile.TiffFile) -> ElementTree.Element:
    """The `Pixels` element of the file's largest image; the others are labels and previews."""
    images = ElementTree.fromstring(tiff.ome_metadata or "").iterfind(".//{*}Pixels")
    return max(images, key=lambda image: int(image.attrib["SizeX"]) * int(image.attrib["SizeY"]))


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
