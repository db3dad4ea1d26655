"""Finding and reading one acquisition in an MCD, TXT, zip or TIFF file."""

import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from trigone.core import limits
from trigone.core.errors import ImageError, cause
from trigone.core.faults import FileFault, reading
from trigone.core.text import quoted
from trigone.io.folders import files_starting
from trigone.io.imc.acquisition import Acquisition, Planes, check_size
from trigone.io.imc.mcd import mcd_acquisitions
from trigone.io.imc.members import Member, archive_of, in_zip, on_disk
from trigone.io.imc.stack import TIFF_SUFFIXES, stack_acquisition
from trigone.io.imc.txt import is_imc_txt, txt_acquisition
from trigone.io.packed import check_archive

_PARSING_ERRORS = (ValueError, LookupError, TypeError, ArithmeticError, SyntaxError, RuntimeError)
DAMAGE = (*_PARSING_ERRORS, EOFError, OSError, struct.error, zipfile.BadZipFile, zlib.error)
_TXT_ENDING = re.compile(r"_(?:(.*)_)?(\d+)")


@dataclass(frozen=True)
class ListedImage:
    """A region, with its copies (`places`) in order of preference: the MCD file, then its TXT file."""

    places: tuple[Acquisition, ...]
    damage: str = ""  # why its MCD file is not among them

    @property
    def first(self) -> Acquisition:
        return self.places[0]


@dataclass(frozen=True)
class Raw:
    acquisition: Acquisition
    planes: Planes
    acquired: float  # the proportion of the pixels that were acquired
    recovered: bool  # whether a TXT file replaced a damaged acquisition


def list_regions(path: Path) -> list[ListedImage]:
    """Every region of a file. If an MCD file has lost its index, those are the ones with a TXT file beside it."""
    suffix = path.suffix.lower()
    with reading(path.name):
        if suffix in TIFF_SUFFIXES:
            return [ListedImage((stack_acquisition(path),))]
        if suffix == ".txt":
            return [ListedImage((txt_acquisition(on_disk(path)),))]
        if suffix == ".mcd":
            return _regions_of_mcd(on_disk(path), [on_disk(each) for each in txt_files_of(path)])
        if suffix == ".zip":
            return list(_regions_of_zip(on_disk(path)))
    raise ImageError(f"{path.name} is no MCD, TXT, zip or TIFF file, and no cell table, so IMC does not support it.")


def owner(txt_stem: str, mcd_stems: Container[str]) -> str | None:
    """The stem of the MCD file to which a TXT file belongs: the longest that its name extends by a number."""
    starts = (txt_stem[: found.start()] for found in re.finditer("_", txt_stem))
    fitting = [stem for stem in starts if stem in mcd_stems and _TXT_ENDING.fullmatch(txt_stem, len(stem))]
    return max(fitting, key=len, default=None)


def txt_files_of(mcd: Path, region: str = "") -> list[Path]:
    """The TXT files that belong to an MCD file. If some are named for `region`, only those are returned."""
    beside = files_starting(mcd.parent, f"{mcd.stem}_") if mcd.suffix.lower() == ".mcd" and mcd.is_file() else []
    stems = {path.stem for path in (mcd, *beside) if path.suffix.lower() == ".mcd"}
    own = [path for path in beside if path.suffix.lower() == ".txt" and owner(path.stem, stems) == mcd.stem]
    return [path for path in own if region in map(str, _named_for(path.stem, mcd.stem).values())] or own


def _named_for(txt_stem: str, mcd_stem: str) -> dict[str, Any]:
    description, number = _TXT_ENDING.findall(txt_stem[len(mcd_stem) :])[0]
    return {"name": f"{mcd_stem}_{int(number):03d}", "number": int(number), "description": description}


def _regions_of_mcd(mcd: Member, txts: Sequence[Member]) -> list[ListedImage]:
    spares: dict[int, list[Acquisition]] = {}
    for txt in txts:
        with suppress(ValueError, FileFault):  # a damaged TXT file is ignored
            names = _named_for(txt.file.stem, mcd.file.stem)
            spare = replace(txt_acquisition(txt), **names)
            spares.setdefault(names["number"], []).append(spare)
    sole = {number: (found[0],) for number, found in spares.items() if len(found) == 1}
    try:
        return [ListedImage((each, *sole.get(each.number or 0, ()))) for each in mcd_acquisitions(mcd)]
    except ValueError as error:
        if not sole:
            raise
        return [ListedImage(sole[number], f"{mcd.file.name} is damaged ({cause(error)})") for number in sorted(sole)]


@lru_cache(maxsize=4)
def _regions_of_zip(whole: Member) -> tuple[ListedImage, ...]:
    """The regions in a zip file. They are cached, since finding an MCD file's index means unpacking all of it."""
    check_archive(archive_of(whole), limits.ARCHIVE_BYTES)
    members = in_zip(whole.path)
    regions: list[ListedImage] = []
    txts = {each.file.stem: list[Member]() for each in members if each.suffix == ".mcd"}
    owners = {each: owner(each.file.stem, txts) for each in members if each.suffix == ".txt"}
    for txt, stem in owners.items():
        if stem is not None:
            txts[stem].append(txt)
    for member in members:
        if member.suffix == ".mcd":
            regions += _regions_of_mcd(member, txts[member.file.stem])
        elif owners[member] is None and is_imc_txt(member):
            regions.append(ListedImage((txt_acquisition(member),)))
    return tuple(regions)


def region_names(regions: Sequence[ListedImage]) -> list[str]:
    """The name that selects each region: its description, unless that is blank, repeated or a bare number.

    A bare number is avoided because it could be mistaken for a patient's identifier.
    """
    if len(regions) == 1 and regions[0].first.number is None:
        return [""]
    descriptions = [each.first.description.strip() for each in regions]
    counts = Counter(descriptions)
    return [
        text if text and not text.isdecimal() and counts[text] == 1 else each.first.name
        for text, each in zip(descriptions, regions, strict=True)
    ]


def find_region(path: Path, region: str) -> ListedImage:
    """`region` is an acquisition's description, its name in steinbock or its number; or blank if there is only one."""
    regions = list_regions(path)
    found = [each for each in regions if not region or region in (each.first.description.strip(), each.first.name)]
    if not found and region.isdecimal():
        found = [each for each in regions if each.first.number == int(region)]
    if len(found) == 1:
        first, *spares = found[0].places
        acquired = first.acquired if first.acquired and not spares else 1
        with reading(_subject(path, region)):
            check_size(len(first.channels), first.pixels, acquired)
        return found[0]
    if not regions:
        raise ImageError(f"{path.name} holds no IMC acquisition.")
    if not found and regions[0].damage:
        raise ImageError(f'{regions[0].damage}, and no TXT file has the region "{region}". Copy it again.')
    named = f' called "{region}"' if region else ""
    choices = quoted(region_names(regions), last="or") if len(regions) > 1 else "nothing"
    raise ImageError(f"{path.name} has {len(found)} acquisitions{named}. In the region column, write {choices}.")


def read_region(path: Path, region: str) -> Raw:
    """The fullest copy of an acquisition. Its TXT file is read only if the MCD file's is damaged or incomplete."""
    listed = find_region(path, region)
    best, fault = None, None
    for place in listed.places:
        try:
            with reading(_subject(path, region), "is damaged ({}). Copy it again."):
                planes = place.read()
        except ImageError as error:
            fault = fault or error
            continue
        pixels = int((~np.isnan(planes).all(axis=0)).sum())
        if pixels > (best[0] if best else 0):
            best = pixels, place, planes
        if pixels * len(planes) == planes.size > 0:
            break
    if best is None:
        raise fault or ImageError(f"{_subject(path, region)} was planned but never acquired. Exclude it.")
    pixels, place, planes = best
    recovered = place is not listed.first or bool(listed.damage)
    return Raw(replace(place, mpp=listed.first.mpp), planes, pixels / planes[0].size, recovered)


def _subject(path: Path, region: str) -> str:
    return f'The acquisition "{region}" of {path.name}' if region else path.name
