"""The parts common to both modes of `trigone annotate`: finding slides, and writing their annotations for training."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trigone.core.errors import ImageError, InputError, raise_if_problems
from trigone.core.progress import Progress
from trigone.core.tissue import class_colours, class_names
from trigone.he.train.sources import GROUP_IN_NAME, SourceSlide, is_table, listed_slides, slides_in
from trigone.io.atomic import new_folder
from trigone.io.geojson import Shape, write_shapes
from trigone.io.slides.formats import open_slide, slide_stem
from trigone.io.slides.slide import Slide
from trigone.io.table import write_table

TABLE = "slides.csv"


@dataclass(frozen=True)
class Labelled:
    counts: pd.DataFrame  # a row for each slide that was done
    failed: list[str]  # the reason for each slide that was not


Labeller = Callable[[Slide, SourceSlide, Path], tuple[list[Shape], dict[str, int]]]
"""Returns a slide's new shapes, and counts to show. Any further file that it writes is named after the path."""


def find_slides(sources: Sequence[Path], *, mpp: float | None = None) -> list[SourceSlide]:
    """The slides in files, folders and tables, as training finds them, but also those with no annotations yet."""
    raise_if_problems(f"{source} does not exist. Correct its path." for source in sources if not source.exists())
    found = {
        source: listed_slides(source, mpp) if is_table(source) else list(slides_in(source, GROUP_IN_NAME, mpp))
        for source in sources
    }
    raise_if_problems(
        f"{source} is not an H&E slide, or a folder or table of them." for source, slides in found.items() if not slides
    )
    return list(dict.fromkeys(slide for slides in found.values() for slide in slides))


def label_slides(
    slides: Sequence[SourceSlide], out: Path, labeller: Labeller, *, model: str, progress: Progress
) -> Labelled:
    """Write a new folder with each slide's GeoJSON, and the table that `trigone train tissue` takes."""
    rows, counts, failed = [], [], []
    with new_folder(out) as draft:
        for done, (name, source) in enumerate(_named(slides).items()):
            progress("Slides", done, len(slides))
            path = draft / f"{name}.geojson"
            try:
                with open_slide(source.path, mpp=source.mpp) as slide:
                    shapes, found = labeller(slide, source, path)
            except ImageError as error:
                failed.append(str(error))
                continue
            counts.append({"slide": name, **found})
            if shapes:
                labels = sorted({shape.label for shape in shapes})
                colours = dict(zip(labels, class_colours(class_names(labels)), strict=True))
                write_shapes(shapes, path, slide.frame, colours, {"model": model})
                rows.append((path_from(out, source.path), path.name, source.group, slide.mpp))
        if not counts:
            raise InputError(*failed)
        write_table(pd.DataFrame(rows, columns=["path", "annotations", "patient", "mpp"]), draft / TABLE)
    progress("Slides", len(slides), len(slides))
    return Labelled(pd.DataFrame(counts), failed)


def _named(slides: Sequence[SourceSlide]) -> dict[str, SourceSlide]:
    """The slides by file stem. A stem that repeats gets a number."""
    named: dict[str, tuple[str, SourceSlide]] = {}
    for slide in slides:
        name = slide_stem(slide.path)
        number = 1
        while name.casefold() in named:
            number += 1
            name = f"{slide_stem(slide.path)}-{number}"
        named[name.casefold()] = name, slide
    return dict(named.values())


def path_from(folder: Path, path: Path) -> str:
    """`path` relative to `folder` where that is possible, so that a project can be moved as a whole."""
    folder = folder.resolve()
    path = path.parent.resolve() / path.name
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()
