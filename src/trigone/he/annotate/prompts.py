"""Turning the points and boxes drawn in QuPath into outlines."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import shapely

from trigone.core.errors import ImageError
from trigone.core.progress import Progress, silent
from trigone.core.tissue import class_name
from trigone.he.annotate.run import Labelled, label_slides
from trigone.he.outlining import FIELD_UM, Outliner
from trigone.he.train.sources import SourceSlide
from trigone.io.geojson import Shape, read_annotations
from trigone.io.slides.slide import Slide
from trigone.nn.sam import Sam


def outline_prompts(
    slides: Sequence[SourceSlide],
    out: Path,
    sam: Sam,
    *,
    field_um: float = FIELD_UM,
    keep: Collection[str] = (),
    progress: Progress = silent,
) -> Labelled:
    """Copy each slide's annotations into a new folder, with SAM's outline in place of every point and box.

    A box is copied unchanged if it is locked, or if its class is in `keep` or is QuPath's "Region*".
    """
    kept_classes = {class_name(label).casefold() for label in (*keep, "Region*")}

    def outline(slide: Slide, source: SourceSlide, _: Path) -> tuple[list[Shape], dict[str, int]]:
        if not source.annotations:
            raise ImageError(f"{slide.path.name} has no annotations. Export its points and boxes beside it as GeoJSON.")
        prompts, kept = [], []
        for shape in read_annotations(source.annotations, slide.frame):
            if shapely.get_dimensions(shape.area) == 0:
                prompts += [replace(shape, area=point) for point in shapely.get_parts(shape.area)]
            elif _is_box(shape.area) and not shape.locked and class_name(shape.label).casefold() not in kept_classes:
                prompts.append(shape)
            else:
                kept.append(shape)
        outliner = Outliner(sam, slide, field_um)
        if not all(prompt.area.intersects(outliner.extent) for prompt in prompts):
            raise ImageError(f"{source.annotations.name} marks places outside {slide.path.name}. Is it this slide's?")
        outlines, missed = _outlines(outliner, prompts, progress)
        counts = {"prompts": len(prompts), "outlines": len(outlines), "nothing found": len(missed), "kept": len(kept)}
        return [*kept, *outlines, *missed], counts

    return label_slides(slides, out, outline, model=sam.name, progress=progress)


def _is_box(area: shapely.Geometry) -> bool:
    return area.area > 0 and area.equals(area.envelope)


def _outlines(outliner: Outliner, prompts: list[Shape], progress: Progress) -> tuple[list[Shape], list[Shape]]:
    """The outlines, and a point for each prompt that gave none: a box left in place would become a label."""
    outlines: list[Shape] = []
    missed = []
    for done, prompt in enumerate(sorted(prompts, key=lambda prompt: outliner.field(prompt.area))):
        progress("Outlining", done, len(prompts))
        if prompt.area.area:
            area = outliner.within(*prompt.area.bounds)
        elif any(found.label == prompt.label and found.area.contains(prompt.area) for found in outlines):
            continue
        else:
            area = outliner.at(prompt.area.x, prompt.area.y)
        if area.is_empty:
            missed.append(Shape(prompt.area.centroid, prompt.label, "nothing found", locked=False))
        else:
            outlines.append(replace(prompt, area=area, locked=False))
    progress("Outlining", len(prompts), len(prompts))
    return outlines, missed
