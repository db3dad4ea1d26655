"""The names of a TIFF's planes, wherever a program has put them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tifffile

from trigone.core.faults import may_be_damage
from trigone.io import ome

# Such as "3", "Channel:0:2" and ImageJ's "c:3/40 - core.tif", which say only where a plane lies.
_PLACEHOLDER = re.compile(r"((c|ch|channel|page|plane|slice|image|frame|band|layer|z|t)?[\W_]*\d[\d\W]*)?(- .*)?", re.I)
_PLAIN_TEXT = re.compile(r"[^={<\n]{1,60}")
_FEWEST_COUNTED = 3  # two planes may be DNA1 and DNA2
_FILE_SUFFIX = re.compile(r"(\.ome)?\.tiff?$", re.IGNORECASE)


def is_placeholder(name: str) -> bool:
    """Whether a plane's name is blank or only numbers it."""
    return _PLACEHOLDER.fullmatch(name) is not None


def plane_names(tiff: tifffile.TiffFile, pages: Sequence[Any], count: int) -> list[str]:
    """A name for each of the `count` planes, or "", from the first place that names most. `pages` hold the planes."""
    found = [[""] * count]
    for source in _SOURCES:
        names = source(tiff, pages)
        if len(names) == count and any(names) and (count == 1 or source is _in_ome or _tell_apart(names)):
            if not any(map(is_placeholder, names)):
                return names
            found.insert(-1, names)
    return min(found, key=lambda names: sum(map(is_placeholder, names)))


def _tell_apart(names: Sequence[str]) -> bool:
    """False for names that are all alike, or that differ only in a count from 0 or 1, as "core7_c01" and so on do."""
    parts = [re.split(r"(\d+)", name) for name in names]
    if len({len(each) for each in parts}) > 1:
        return True
    differing = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
    if len(differing) != 1 or len(names) < _FEWEST_COUNTED:
        return bool(differing)
    counts = ([str(first + place) for place in range(len(names))] for first in (0, 1))
    return [text.lstrip("0") or "0" for text in differing[0]] not in counts


def is_named_outside_ome(path: Path) -> bool:
    """Whether a TIFF names planes, but not all as OME channel names. Only its first two pages are opened."""
    try:
        with tifffile.TiffFile(path) as tiff:
            images = ome.images(tiff) if tiff.is_ome else []
            in_ome = ome.channel_names(images[0]) if images else []
            if in_ome and not any(map(is_placeholder, in_ome)):
                return False
            names = (name for source in _SOURCES for name in source(tiff, tiff.pages[:2]))
            return not all(map(is_placeholder, names))
    except Exception as error:
        if not may_be_damage(error):
            raise
        return False  # its reader says what is wrong


def _in_ome(tiff: tifffile.TiffFile, pages: Sequence[Any]) -> list[str]:
    images = ome.images(tiff) if tiff.is_ome else []
    if not images:
        return []
    return [channel.get("Name") or channel.get("Fluor", "") for channel in images[0].iterfind("{*}Channel")]


def _in_imagej_labels(tiff: tifffile.TiffFile, pages: Sequence[Any]) -> list[str]:
    """A stack that ImageJ made from a file for each plane has their names, each with further lines of notes."""
    labels = (tiff.imagej_metadata or {}).get("Labels", [])
    labels = [labels] if isinstance(labels, str) else labels
    return [_FILE_SUFFIX.sub("", label.partition("\n")[0].strip()) for label in labels]


def _in_page_names(tiff: tifffile.TiffFile, pages: Sequence[Any]) -> list[str]:
    """As MCD Viewer and MIBItiff have them."""
    return [str(page.aspage().tags.valueof("PageName", "")).strip() for page in pages]


def _in_tifffile_metadata(tiff: tifffile.TiffFile, pages: Sequence[Any]) -> list[str]:
    """What a script passed to tifffile as `metadata`, in a file that is not OME-TIFF."""
    if not tiff.is_shaped:
        return []
    about = {key.casefold(): value for key, value in (tiff.shaped_metadata or [{}])[0].items()}
    for key in ("channel", "channels", "channel_names", "labels", "markers"):
        names = about.get(key)
        names = names.get("Name") if isinstance(names, dict) else names
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return names
    return []


def _in_descriptions(tiff: tifffile.TiffFile, pages: Sequence[Any]) -> list[str]:
    texts = [page.aspage().description.strip() for page in pages]
    return texts if all(map(_PLAIN_TEXT.fullmatch, texts)) else []


_SOURCES = (_in_ome, _in_imagej_labels, _in_page_names, _in_tifffile_metadata, _in_descriptions)
