"""What the sources named for training a cell model hold: images, each with a label mask or QuPath's outlines."""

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
from trigone.io.geojson import Shape
from trigone.io.multiplex.image import Multiplex
from trigone.io.planes import SUFFIXES, open_planes
from trigone.io.slides.formats import slide_stem

Read = TypeVar("Read")

_DRAWN = (".geojson", ".json")
_MASK_ENDINGS = ("_mask", "_masks", "_label", "_labels")
_MASK_FOLDERS = ("labels", "masks")


@dataclass(frozen=True)
class CellSources:
    """The paths that the user named, and how to read them. `roles` says which class a label of an annotation means."""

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
        return self.outlines.suffix.lower() in _DRAWN


def find_pairs(paths: Sequence[Path]) -> list[Pair]:
    """A source is an image or a folder of them. A folder's images that have no outlines are passed over."""
    raise_if_problems(f"{path} does not exist. Correct its path." for path in paths if not path.exists())
    found = {path: list(_pairs_in(path)) for path in paths}
    raise_if_problems(
        f"{path} is nothing to learn from. Beside each image put NAME.geojson from QuPath or a label mask "
        "NAME_mask.tif; or name a folder that holds images/ and labels/."
        for path, pairs in found.items()
        if not pairs
    )
    return list({pair.image.resolve(): pair for pairs in found.values() for pair in pairs}.values())


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES + _DRAWN and path.name[0] != ".")


def _pairs_in(source: Path) -> Iterator[Pair]:
    folder = source.parent if source.is_file() else source / "images" if (source / "images").is_dir() else source
    files = _files(folder)
    apart = [path for name in _MASK_FOLDERS for path in _files(folder.parent / name)] if folder.name == "images" else []
    outlines = {slide_stem(path): path for path in apart}
    for path in files + apart:
        outlines |= {
            slide_stem(path).removesuffix(end): path for end in _MASK_ENDINGS if slide_stem(path).endswith(end)
        }
    outlines |= {path.stem: path for path in files if path.suffix.lower() in _DRAWN}
    for image in [source] if source.is_file() else files:
        names = [name for name in (image.name, image.stem, slide_stem(image)) if name in outlines]
        if names and image.suffix.lower() in SUFFIXES:
            yield Pair(image, outlines[names[0]])


def read_each(
    pairs: Sequence[Pair], read: Callable[[Pair, Multiplex], Read], mpp: float | None, progress: Progress
) -> list[Read]:
    """`read` of each pair and its open image. Every image's problem is reported at once, before any training."""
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


def channel_places(image: Multiplex, names: Sequence[str]) -> list[int]:
    """Where the named channels lie, whatever their case. An image of one channel needs no name."""
    here = [name.casefold() for name in image.channels]
    missing = [name for name in names if name.casefold() not in here]
    if missing or (not names and len(here) > 1):
        fault = f"has no channel {quoted(missing, last='or')}" if missing else f"has {len(here)} channels"
        raise ImageError(f"{image.path.name} {fault}. With --channel, choose from {quoted(image.channels, 60)}.")
    return [here.index(name.casefold()) for name in names] or [0]


def open_mask(pair: Pair, image: Multiplex) -> Multiplex:
    """The pair's label mask, once it is known to fit the image."""
    mask = open_planes(pair.outlines)
    if len(mask.channels) > 1 or mask.shape != image.shape:
        mask.close()
        raise ImageError(
            f"{pair.outlines.name} has {len(mask.channels)} channel(s) of {mask.shape[1]} × {mask.shape[0]} px. A mask "
            f"for {pair.image.name} has one, of {image.shape[1]} × {image.shape[0]} px. Export it again at full size."
        )
    return mask


def is_region(shape: Shape) -> bool:
    """QuPath's class for a part of the image in which everything has been outlined."""
    return shape.label.rstrip("*").casefold() == "region"


def paint(canvas: Integers, area: shapely.Geometry, value: int, ys: Floats, xs: Floats) -> None:
    """Set the pixels whose centres, at `ys` and `xs`, lie in `area`."""
    left, top, right, bottom = area.bounds
    window: Window = slice(*np.searchsorted(ys, [top, bottom])), slice(*np.searchsorted(xs, [left, right]))
    shapely.prepare(area)
    inside: Mask = shapely.intersects_xy(area, xs[None, window[1]], ys[window[0], None])
    canvas[window][inside] = value


def held_out(count: int, share: float, seed: int) -> Mask:
    """Which images are kept out of training, to score on. Fewer than three are all needed for training."""
    wanted = min(max(round(share * count), 1), count - 1) if share and count > 2 else 0
    return np.random.default_rng(seed).permutation(count) < wanted
