"""Patch features in HDF5: Trigone's own files, and those of CLAM, TRIDENT and STAMP."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from trigone.core import limits
from trigone.core.arrays import Floats
from trigone.core.bag import FeatureBag
from trigone.core.faults import FileFault, may_be_damage, reading, require_file
from trigone.io.hdf5 import read_array, writing
from trigone.io.text import decode

FORMAT = 1
STAMP_SETTINGS = "info.json"  # STAMP 1 records the width of its patches only here, beside its feature files
_STAMP_1_PX, _STAMP_1_UM = 224, 256.0  # a patch's width; only the second is a setting

_Scale = tuple[float, float, str]  # µm in a unit of the coordinates, a patch's width in µm, and how it was measured


def is_feature_file(path: str | Path) -> bool:
    """Whether the suffix is a feature file's. `.pt` counts, so that the reader can say what to use instead."""
    return Path(path).suffix.lower() in (".h5", ".hdf5", ".pt")


def is_stamp_1(path: Path) -> bool:
    """Whether STAMP 1 wrote the file. It is False for a file that cannot be opened, of which `read_bag` says more."""
    import h5py

    try:
        with h5py.File(path, locking=False) as file:
            return _has_stamp_1_layout(file)
    except Exception as error:
        if not may_be_damage(error):
            raise
        return False


def _has_stamp_1_layout(file: Any) -> bool:
    if "feats" not in file or file.attrs.get("unit") == "um" or "tile_size_um" in file.attrs:
        return False
    if "STAMP-extract-" in str(file.attrs.get("extractor")):
        return True
    return "augmented" in file and not (read_array(file["coords"]) % _STAMP_1_PX).any()


def is_same_encoder(recorded: str, found: str) -> bool:
    """Whether a bag's `encoder` text is a model's. A model may hold STAMP 1's width in the slide's pixels."""
    name, estimated, _ = recorded.partition(", patches of about ")
    return found == recorded or (bool(estimated) and "STAMP-extract-" in name and found.startswith(f"STAMP's {name}, "))


def write_bag(bag: FeatureBag, path: str | Path) -> None:
    """Write `features`, and `coords` in micrometres."""
    with writing(Path(path)) as file:
        file["features"] = np.asarray(bag.features, np.float32)
        file["coords"] = np.asarray(bag.xy_um, np.float64)
        file.attrs.update(trigone_format=FORMAT, unit="um", patch_um=bag.patch_um, encoder=bag.encoder)


def read_bag(path: str | Path, *, mpp: float | None = None) -> FeatureBag:
    """Read a slide's patch features from an HDF5 file of Trigone, CLAM, TRIDENT or STAMP.

    Parameters
    ----------
    path : str or Path
        The feature file. It holds "features" (or "feats") and "coords", with a row for each patch.
    mpp : float, optional
        The slide's pixel size in µm, for files whose coordinates are in pixels. CLAM's files need it. For TRIDENT's,
        it replaces the size that the nominal magnification implies.

    Returns
    -------
    FeatureBag
        `features` (patches, features), `xy_um` (the top left corner of each patch, in µm), `patch_um` (the width of
        a patch, in µm) and `encoder` (a description; features are comparable only if it is the same).
    """
    import h5py

    path = Path(path)
    with reading(path.name, "is damaged, cut short or not HDF5 ({}). Copy it again."):
        require_file(path)
        if path.suffix.lower() == ".pt":
            raise FileFault("is a pickle without its patches' positions. Give the .h5 file (CLAM's are in h5_files).")
        with h5py.File(path, locking=False) as file:
            return _parse(file, path, mpp)


def _parse(file: Any, path: Path, mpp: float | None) -> FeatureBag:
    features, coords = _datasets(file)
    values = read_array(features).astype(np.float32, copy=False)
    xy = read_array(coords).astype(np.float64)
    finite = np.isfinite(values).all(1) & np.isfinite(xy).all(1)
    if not finite.all():
        raise FileFault(f"has values that are not numbers, first in patch {finite.argmin() + 1}. Encode it again.")
    attributes = {
        key: value.decode() if isinstance(value, bytes) else value
        for holder in (file, features, coords)
        for key, value in holder.attrs.items()
    }
    attributes["encoder"] = (
        attributes.get("extractor") or attributes.get("encoder") or f"unnamed encoder of {values.shape[1]} features"
    )
    if "trigone_format" in attributes:
        scale = _trigone(attributes)
    elif attributes.get("unit") == "um" or "tile_size_um" in attributes:
        scale = _stamp(attributes)
    elif _has_stamp_1_layout(file):
        xy = _x_first(xy)
        scale = _stamp_1(attributes, xy, path.with_name(STAMP_SETTINGS))
    elif {"patch_size_level0", "level0_magnification"} <= attributes.keys():
        scale = _trident(attributes, mpp)
    else:
        scale = _in_pixels(attributes, xy, mpp)
    unit_um, patch_um, encoder = scale
    if not 0 < patch_um < math.inf:
        raise FileFault(f"states patches of {patch_um:g} µm. Encode it again.")
    return FeatureBag(values, xy * unit_um, patch_um, encoder)


def _datasets(file: Any) -> tuple[Any, Any]:
    features, coords = file.get("features", file.get("feats")), file.get("coords")
    if features is None:
        raise FileFault('has no "features" or "feats". Give the file that the encoder wrote, not the list of patches.')
    if features.ndim != 2 or coords is None or file.attrs.get("feat_type", "tile") != "tile":
        raise FileFault('does not hold a row of features and "coords" for each patch. Give the patches\' features.')
    if not features.size:
        raise FileFault("holds no patch. Check that tissue was found on its slide.")
    if coords.shape != (len(features), 2):
        raise FileFault(f"has features of {len(features):,} patches, but coords of shape {coords.shape}.")
    limits.FEATURE_VALUES.check(features.size)
    return features, coords


def _trigone(attributes: dict[str, Any]) -> _Scale:
    if attributes["trigone_format"] > FORMAT:
        raise FileFault("was written by a later Trigone. Upgrade Trigone.")
    return 1.0, float(attributes["patch_um"]), attributes["encoder"]


def _stamp(attributes: dict[str, Any]) -> _Scale:
    patch_um = float(attributes.get("tile_size_um", attributes.get("tile_size", 0)))
    if not patch_um:
        raise FileFault("does not state the width of its patches. Give it the attribute tile_size_um.")
    return 1.0, patch_um, f"STAMP's {attributes['encoder']}, {patch_um:g} µm patches"


def _stamp_1(attributes: dict[str, Any], xy: Floats, settings_file: Path) -> _Scale:
    """STAMP 1 counts the pixels of a slide that it has resized. Without its settings, STAMP assumes the defaults."""
    settings = {}
    with reading(f"The {STAMP_SETTINGS} of STAMP's feature files", "cannot be read ({}). Copy it again, or remove it."):
        if settings_file.is_file():
            limits.MODEL_CONFIG.check(settings_file.stat().st_size)
            settings = json.loads(decode(settings_file.read_bytes()))
        side_px, patch_um = int(settings.get("patch_size", _STAMP_1_PX)), float(settings.get("microns", _STAMP_1_UM))
    if side_px < 1 or (xy % side_px).any():
        raise FileFault(f"has STAMP 1's layout, but its patches do not lie every {side_px} px. Encode it again.")
    return patch_um / side_px, patch_um, f"STAMP's {attributes['encoder']}, {patch_um:g} µm patches"


def _x_first(coords: Floats) -> Floats:
    """STAMP 1 lists patches row by row. It writes y before x for a slide that it took from its cache."""
    first_is_sorted, second_is_sorted = ((np.diff(column) >= 0).all() for column in coords.T)
    return coords[:, ::-1] if first_is_sorted and not second_is_sorted else coords


def _trident(attributes: dict[str, Any], mpp: float | None) -> _Scale:
    """TRIDENT cuts by nominal magnification, in which 40x is 0.25 µm a pixel."""
    side_px = float(attributes["patch_size_level0"])
    nominal = 10 / float(attributes["level0_magnification"])
    unit_um = _checked_mpp(nominal if mpp is None else mpp)
    return unit_um, side_px * unit_um, f"TRIDENT's {attributes['encoder']}, {side_px * nominal:.0f} µm patches"


def _in_pixels(attributes: dict[str, Any], xy: Floats, mpp: float | None) -> _Scale:
    """CLAM records neither its encoder nor its patches' width, which is taken to be their spacing."""
    unit_um = _checked_mpp(mpp)
    patch_um = float(attributes.get("patch_size_level0") or _spacing(xy)) * unit_um
    # Scanners differ a little at one magnification, so the width is rounded to keep their slides comparable.
    return unit_um, patch_um, f"{attributes['encoder']}, patches of about {2 ** round(math.log2(patch_um))} µm"


def _checked_mpp(mpp: float | None) -> float:
    from trigone.io.slides.slide import COARSEST_MPP, FINEST_MPP

    if mpp is None or not FINEST_MPP <= mpp <= COARSEST_MPP:
        implausible = "" if mpp is None else f", and {mpp:g} µm is no size for one"
        raise FileFault(
            f"gives its patches' positions in pixels{implausible}. "
            "Give the slide's pixel size in µm in the mpp column of images.csv (about 0.25 at 40x, 0.5 at 20x)."
        )
    return mpp


def _spacing(xy: Floats) -> float:
    """The commonest step along a row or a column. Each piece of tissue has a grid of its own."""
    steps = np.concatenate([np.diff(np.unique(points, axis=0), axis=0) for points in (xy, xy[:, ::-1])])
    sizes, counts = np.unique(steps[steps[:, 0] == 0, 1], return_counts=True)
    if not len(sizes):
        raise FileFault("has no two patches in line, so their width is unknown. Give coords a patch_size_level0.")
    return float(sizes[counts.argmax()])
