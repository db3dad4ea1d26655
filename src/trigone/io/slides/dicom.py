"""DICOM whole-slide series."""

import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from trigone.core.arrays import Pixels
from trigone.core.faults import FileFault, may_be_damage
from trigone.io.folders import file_version, folder_version
from trigone.io.slides.source import Level, Source, on_white, shrunk

_Series = dict[str | None, list[Path]]  # by identifier, which is None for files that cannot be read


def series_files(path: Path) -> list[Path]:
    """The files of the slide that `path` names: a folder with one series in it, or any file of a series."""
    if path.is_dir():
        series = [files for uid, files in _series_in(path).items() if uid]
        if len(series) != 1:
            raise FileFault(
                f"is a folder with {len(series)} DICOM series. Name a slide's file, or a folder of one series."
            )
        return series[0]
    if not (uid := _series_of(path)):
        return [path]
    known = _cached_series_in(path.parent, folder_version(path.parent))
    # Rewriting a file does not change its folder's version, so these files and the unreadable ones are checked again.
    files = [file for file in (*known.get(uid, ()), *known.get(None, ())) if _series_of(file) == uid]
    return sorted(files) if path in files else _series_in(path.parent)[uid]


@lru_cache(maxsize=16)
def _cached_series_in(folder: Path, version: object) -> _Series:
    return _series_in(folder)


def _series_in(folder: Path) -> _Series:
    series: _Series = {}
    for file in filter(_may_be_dicom, sorted(folder.iterdir())):
        series.setdefault(_series_of(file), []).append(file)
    return series


def _series_of(file: Path) -> str | None:
    return _series(file, *file_version(file))


def _may_be_dicom(file: Path) -> bool:
    return file.is_file() and (file.suffix.lower() in (".dcm", "") or file.suffix[1:].isdigit())


@lru_cache(maxsize=100_000)
def _series(file: Path, *stamp: int) -> str | None:
    try:
        return str(_read(file, stop_before_pixels=True, specific_tags=["SeriesInstanceUID"]).SeriesInstanceUID)
    except Exception as error:
        if not may_be_damage(error):
            raise
        return None  # not DICOM, or damaged: opening the slide says which


def _read(file: Path, **options: Any) -> pydicom.Dataset:
    with warnings.catch_warnings(action="ignore"):  # about over-long names and identifiers, which are not used
        dataset = pydicom.dcmread(file, **options)
        dataset.get("SeriesInstanceUID")
    return dataset


class DicomSource(Source):
    """A series that wsidicom reads."""

    def __init__(self, path: Path) -> None:
        from wsidicom import WsiDicom
        from wsidicom.errors import WsiDicomNotFoundError

        files = series_files(path)
        for file in files:
            if file.stat().st_size and _is_cut_short(file):
                raise FileFault(f"is cut short: {file.name} ends in the middle of its pixels. Copy it again.")
        try:
            self._slide = WsiDicom.open(files)
        except WsiDicomNotFoundError as error:
            # Such files order their frames in any way, so reading them would be a guess.
            raise FileFault(
                "is not standard whole-slide DICOM: it does not say how its frames are laid out. Export it again."
            ) from error
        self._levels = list(self._slide.levels)
        self.levels = [
            Level(level.size.width, level.size.height, 2**level.level, level.tile_size.width, level.tile_size.height)
            for level in self._levels
        ]
        self.pixel_um = self._slide.mpp.width, self._slide.mpp.height
        self.profile = _profile(files, self.levels[0].width)

    def read_chunk(self, level: int, row: int, column: int, shrink: int) -> Pixels:
        tile = self._slide.read_tile(self._levels[level].level, (column, row))
        return shrunk(on_white(np.asarray(tile.convert("RGBA"))), shrink)

    def close(self) -> None:
        self._slide.close()


def _is_cut_short(file: Path) -> bool:
    """Whether compressed pixels lack the delimiter that ends them."""
    if not _read(file, stop_before_pixels=True).file_meta.TransferSyntaxUID.is_compressed:
        return False
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - 65_536, 0))  # padding may follow the delimiter
        return b"\xfe\xff\xdd\xe0\x00\x00\x00\x00" not in stream.read()


def _profile(files: list[Path], width: int) -> bytes | None:
    """Level 0's ICC profile. wsidicom offers it only where all of a series' metadata is valid."""
    headers = (_read(file, stop_before_pixels=True) for file in files)
    level_0 = next(header for header in headers if header.get("TotalPixelMatrixColumns") == width)
    optical_paths = level_0.get("OpticalPathSequence")
    return optical_paths[0].get("ICCProfile") if optical_paths else None
