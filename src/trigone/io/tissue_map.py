"""Tissue maps as OME-TIFF."""

import json
import uuid
from dataclasses import asdict
from pathlib import Path

import numpy as np
import tifffile
import xxhash

from trigone.core.errors import ImageError, InputError, cause
from trigone.core.tissue_map import PixelFrame, TissueMap
from trigone.io import ome
from trigone.io.atomic import replacing

FORMAT = 1
LARGEST_MAP_VALUES = 200_000_000


def write_tissue_map(tissue_map: TissueMap, path: str | Path) -> None:
    """Write probabilities with axes CYX, channels named by class and the stride as the pixel size."""
    probabilities = np.ascontiguousarray(tissue_map.probabilities, np.float32)
    record = {
        "format": FORMAT,
        "tile_um": tissue_map.tile_um,
        "model": tissue_map.model,
        "trained_on": tissue_map.trained_on,
        "weights": tissue_map.weights,
        "frame": tissue_map.frame and asdict(tissue_map.frame),
    }
    metadata = {
        "axes": "CYX",
        # Not random, so that equal maps are equal files.
        "UUID": f"urn:uuid:{uuid.UUID(bytes=xxhash.xxh3_128_digest(probabilities.data))}",
        "PhysicalSizeX": tissue_map.stride_um,
        "PhysicalSizeY": tissue_map.stride_um,
        "Channel": {"Name": list(tissue_map.classes)},
        "MapAnnotation": {"trigone": json.dumps(record)},
    }
    with replacing(Path(path)) as draft:
        tifffile.imwrite(
            draft, probabilities, ome=True, photometric="minisblack", compression="zlib", metadata=metadata
        )


def is_tissue_map(path: Path) -> bool:
    """Whether the file is a TIFF of floating-point values, which no slide is."""
    if path.suffix.lower() not in (".tif", ".tiff") or not path.is_file():
        return False
    try:
        with tifffile.TiffFile(path) as tiff:
            return tiff.pages.first.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP
    except Exception:  # opening it as a slide says what is wrong
        return False


def read_tissue_map(path: str | Path, *, stride_um: float | None = None) -> TissueMap:
    """Read a map written by Trigone or by another program. `stride_um` replaces the file's pixel size."""
    path = Path(path)
    try:
        with tifffile.TiffFile(path) as tiff:
            return _parse(tiff, stride_um)
    except InputError as error:
        raise ImageError(f"{path.name}: {error}") from error
    except MemoryError:
        raise
    except Exception as error:
        raise ImageError(f"{path.name} is damaged or cut short ({cause(error)}). Copy it again.") from error


def _parse(tiff: tifffile.TiffFile, stride_um: float | None) -> TissueMap:
    if not tiff.is_ome or not all(names := ome.channel_names(image := ome.images(tiff)[0])):
        raise InputError("A tissue map is an OME-TIFF whose channels are named by class. Name every channel.")
    record = json.loads(ome.key_values(tiff).get("trigone", "{}"))
    if record.get("format", FORMAT) > FORMAT:
        raise InputError("A later Trigone wrote this map. Upgrade Trigone.")
    if stride_um is None:
        if not (size := ome.pixel_um(image)):
            raise InputError("The map has no pixel size. Give its stride in µm in the mpp column of images.csv.")
        stride_um = size[0]
    if not 1 <= stride_um <= 2000:
        raise InputError(f"A stride of {stride_um:g} µm is not between 1 and 2,000. Give it in the mpp column.")
    shape = len(names), int(image.attrib["SizeY"]), int(image.attrib["SizeX"])
    if np.prod(shape, dtype=float) > LARGEST_MAP_VALUES:
        raise InputError(f"The map has shape {shape}, and the limit is {LARGEST_MAP_VALUES:,} values.")
    frame = record.get("frame")
    return TissueMap.from_labels(
        tiff.asarray().reshape(shape),
        names,
        stride_um=stride_um,
        tile_um=record.get("tile_um", stride_um),
        frame=frame and PixelFrame(frame["mpp"], tuple(frame["size_px"]), tuple(frame["origin_px"])),
        **{key: record[key] for key in ("model", "trained_on", "weights") if key in record},
    )
