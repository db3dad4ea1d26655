"""The steps that measure an H&E image, and the pooling of their summaries."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trigone.he.composition import SQUARE_UM, Composition
from trigone.he.model import TissueModel
from trigone.io.slides.formats import slide_files
from trigone.study.step import SLIDE, State, Step
from trigone.workflows.he_job import MAP, THUMBNAIL, SlideJob


def slide_chain(name: str, job: SlideJob, model: TissueModel, folder: Path, device: str) -> list[Step]:
    """Segment a slide, then measure its map. They are apart so that a change to the second reruns no network."""
    outlines = [path for path in (job.mask, job.annotations) if path]
    files = {SLIDE: slide_files(job.path), "weights": [model.weights], "outline": outlines}
    arguments, function = {"job": job, "model": model}, "trigone.workflows.map_tissue:map_tissue"
    segment = Step("tissue_map", 1, function, folder, files, arguments, {"device": device}, runs_network=True)
    return [segment, map_step(name, folder / MAP, folder, thumbnail=folder / THUMBNAIL)]


def map_step(
    name: str, path: Path, folder: Path, *, stride_um: float | None = None, thumbnail: Path | None = None
) -> Step:
    files = {"tissue map": [path], "picture": [thumbnail] if thumbnail else []}
    arguments = {"name": name, "path": path, "stride_um": stride_um, "thumbnail": thumbnail}
    return Step("biomarkers", 1, "trigone.workflows.measure_map:measure_map", folder, files, arguments)


def summary_of(states: Sequence[State]) -> dict[str, Any]:
    """The last step's summary, with the quality and flags of the whole chain."""
    quality = {key: value for state in reversed(states) for key, value in state.summary["quality"].items()}
    flags = tuple(flag for state in states for flag in state.summary["flags"])
    return states[-1].summary | {"quality": quality, "flags": flags}


def pooled(summaries: Sequence[dict[str, Any]]) -> Composition:
    return Composition.pooled([Composition(**summary["composition"]) for summary in summaries])


def methods(model: TissueModel | None, *, tissue_mask: bool, outlines: bool, maps: int) -> list[str]:
    """How the H&E biomarkers were measured, for the report."""
    paragraphs = []
    if model:
        found = (
            "Tissue was told from glass and pen by its hue on a thumbnail" if tissue_mask else "Whole slides were used"
        )
        paragraphs.append(
            f"H&E slides were read in sRGB, with any embedded colour profile applied. {found}"
            f"{', except where an outline was drawn' * outlines}. Tiles of {model.tile_um:g} µm "
            f"({model.input_px} px), overlapping by half, were classified by the tissue model {model}."
        )
    if maps:
        paragraphs.append(f"For {maps:,} H&E slide(s), tissue maps made elsewhere were used as given.")
    paragraphs.append(
        "Each cell of a tissue map took its likeliest class. Biomarkers were computed from cell counts, overall and in "
        f"squares of about {SQUARE_UM} µm, pooled over each patient's slides. A biomarker that needs a class absent "
        "from the tissue model is missing."
    )
    return paragraphs
