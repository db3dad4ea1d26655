"""Finding and opening the training images of a cell model, each with its label mask or QuPath outlines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import shapely

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.blocks import Window
from trigone.core.errors import ImageError, InputError, raise_if_problems
from trigone.core.progress import Progress
from trigone.core.text import quoted
from trigone.io.geojson import Shape, geojson_stem
from trigone.io.multiplex.image import Multiplex
from trigone.io.planes import SUFFIXES, open_planes
from trigone.io.slides.formats import slide_stem

Read = TypeVar("Read")

_MASK_ENDINGS = ("_mask", "_masks", "_label", "_labels")
_MASK_FOLDERS = ("labels", "masks")


@dataclass(frozen=True)
class CellSources:
    """The user's paths, and how to read them. `roles` maps an annotation's label to its class."""

    paths: Sequence[Path]
    channels: Sequence[str] = ()
    mpp: float | None = None
    roles: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Pair:
    image: Path
    outlines: Path

    @property
    def is_drawn(self) -> bool:
        """Whether the outlines are GeoJSON and not a mask."""
        return geojson_stem(self.outlines) is not None


def find_pairs(paths: Sequence[Path]) -> list[Pair]:
    """Pair each image with its outlines, and skip those that have none. A path is an image or a folder."""
    raise_if_problems(f"{path} does not exist. Correct its path." for path in paths if not path.exists())
    found = {path: list(_pairs_in(path)) for path in paths}
    raise_if_problems(
        f"{path} has no image with outlines. Beside each image put NAME.geojson from QuPath or a label mask "
        "NAME_mask.tif; or name a folder that holds images/ and labels/."
        for path, pairs in found.items()
        if not pairs
    )
    return list({pair.image.resolve(): pair for pairs in found.values() for pair in pairs}.values())


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES or geojson_stem(path))


def _pairs_in(source: Path) -> Iterator[Pair]:
    if source.is_file():
        folder = source.parent
    elif (source / "images").is_dir():
        folder = source / "images"
    else:
        folder = source
    files = _files(folder)
    separate_masks = []
    if folder.name == "images":
        separate_masks = [path for name in _MASK_FOLDERS for path in _files(folder.parent / name)]
    outlines = {slide_stem(path): path for path in separate_masks}
    for path in files + separate_masks:
        outlines |= {
            slide_stem(path).removesuffix(end): path for end in _MASK_ENDINGS if slide_stem(path).endswith(end)
        }
    outlines |= {stem: path for path in files if (stem := geojson_stem(path))}
    images = [source] if source.is_file() else files
    for image in images:
        names = [name for name in (image.name, image.stem, slide_stem(image)) if name in outlines]
        if names and image.suffix.lower() in SUFFIXES:
            yield Pair(image, outlines[names[0]])


def read_each(
    pairs: Sequence[Pair], read: Callable[[Pair, Multiplex], Read], mpp: float | None, progress: Progress
) -> list[Read]:
    """Call `read` on each pair and its open image. The problems of all images are raised together, before training."""
    results, problems = [], []
    for done, pair in enumerate(pairs):
        progress("Reading", done, len(pairs))
        try:
            with open_planes(pair.image, mpp=mpp) as image:
                results.append(read(pair, image))
        except ImageError as error:
            problems.append(str(error))
    progress("Reading", 1, 1)
    if problems:
        raise InputError(*problems)
    return results


def channel_indices(image: Multiplex, names: Sequence[str]) -> list[int]:
    """The indices of the named channels, ignoring case. An image with one channel needs no name."""
    here = [name.casefold() for name in image.channels]
    missing = [name for name in names if name.casefold() not in here]
    if missing or (not names and len(here) > 1):
        fault = f"has no channel {quoted(missing, last='or')}" if missing else f"has {len(here)} channels"
        raise ImageError(f"{image.path.name} {fault}. With --channel, choose from {quoted(image.channels, 60)}.")
    return [here.index(name.casefold()) for name in names] or [0]


def open_mask(pair: Pair, image: Multiplex) -> Multiplex:
    """Open the pair's label mask, and check that it fits the image."""
    mask = open_planes(pair.outlines)
    if len(mask.channels) > 1 or mask.shape != image.shape:
        mask.close()
        raise ImageError(
            f"{pair.outlines.name} has {len(mask.channels)} channel(s) of {mask.shape[1]} × {mask.shape[0]} px. A mask "
            f"for {pair.image.name} has one, of {image.shape[1]} × {image.shape[0]} px. Export it again at full size."
        )
    return mask


def is_region(shape: Shape) -> bool:
    """Whether a shape has QuPath's class Region, which marks an area in which everything has been outlined."""
    return shape.label.rstrip("*").casefold() == "region"


def paint(canvas: Integers, area: shapely.Geometry, value: int, ys: Floats, xs: Floats) -> None:
    """Set the pixels whose centres, at `ys` and `xs`, lie in `area`."""
    left, top, right, bottom = area.bounds
    window: Window = slice(*np.searchsorted(ys, [top, bottom])), slice(*np.searchsorted(xs, [left, right]))
    shapely.prepare(area)
    inside: Mask = shapely.intersects_xy(area, xs[None, window[1]], ys[window[0], None])
    canvas[window][inside] = value


def held_out(count: int, proportion: float, seed: int) -> Mask:
    """Which images are held out for scoring. With fewer than three images, none is."""
    wanted = min(max(round(proportion * count), 1), count - 1) if proportion and count > 2 else 0
    return np.random.default_rng(seed).permutation(count) < wanted
