"""The steps that measure an H&E image, and the pooling of their summaries."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trigone.core.words import listed
from trigone.he.composition import SQUARE_UM, Composition
from trigone.he.model import TissueModel
from trigone.io.slides.formats import slide_files
from trigone.study.digests import Digests
from trigone.study.he_models import Encoding
from trigone.study.step import SLIDE, State, Step
from trigone.workflows.he_job import CLEARED_MAP, MAP, THUMBNAIL, SlideJob


def slide_chain(
    name: str, job: SlideJob, model: TissueModel, folder: Path, device: str, digests: Digests
) -> list[Step]:
    """Segment a slide, then measure its map. They are apart so that a change to the second reruns no network."""
    files = {SLIDE: slide_files(job.path), "weights": [model.weights], "outline": _outlines(job)}
    arguments = {"job": replace(job, artefacts=None), "model": model.with_sorted_roles()}
    function = "trigone.workflows.map_tissue:map_tissue"
    context = {"device": device, "weights": digests.of(model.weights)}
    segment = Step(
        "tissue_map",
        2,
        function,
        folder,
        files,
        arguments,
        context,
        runs_network=True,
        former_arguments={"model": model},
    )
    return [segment, map_step(name, folder / MAP, folder, thumbnail=folder / THUMBNAIL, artefacts=job.artefacts)]


def _outlines(job: SlideJob) -> list[Path]:
    return [path for path in (job.mask, job.annotations) if path]


def map_step(
    name: str,
    path: Path,
    folder: Path,
    *,
    stride_um: float | None = None,
    thumbnail: Path | None = None,
    artefacts: Path | None = None,
) -> Step:
    files = {"tissue map": [path], "picture": [thumbnail] if thumbnail else []}
    arguments = {"name": name, "path": path, "stride_um": stride_um, "thumbnail": thumbnail}
    function = "trigone.workflows.measure_map:measure_map"
    if artefacts:
        function = "trigone.workflows.measure_marked_map:measure_marked_map"
        files["artefacts"], arguments["artefacts"] = [artefacts], artefacts
    return Step("biomarkers", 2, function, folder, files, arguments)


def encoding_step(job: SlideJob, encoding: Encoding, folder: Path, device: str) -> Step:
    tissue_map = folder / (CLEARED_MAP if job.artefacts else MAP)
    files = {SLIDE: slide_files(job.path), "tissue map": [tissue_map], "outline": _outlines(job)}
    if job.artefacts:
        files["artefacts"] = [job.artefacts]
    arguments = {
        "job": job,
        "tissue_map": tissue_map,
        "encoder": encoding.encoder,
        "patching": encoding.patching,
        "file": encoding.file,
    }
    files["weights"], function = [encoding.encoder.weights], "trigone.workflows.encode_patches:encode_patches"
    return Step(Path(encoding.file).stem, 1, function, folder, files, arguments, {"device": device}, runs_network=True)


def bag_step(path: Path, mpp: float | None, folder: Path) -> Step:
    function = "trigone.workflows.measure_bag:measure_bag"
    return Step("feature_file", 1, function, folder, {SLIDE: [path]}, {"path": path, "mpp": mpp})


def summary_of(states: Sequence[State]) -> dict[str, Any]:
    """The summaries of a chain as one."""
    quality = {key: value for state in reversed(states) for key, value in state.summary["quality"].items()}
    flags = tuple(dict.fromkeys(flag for state in states for flag in state.summary["flags"]))
    return {key: value for state in states for key, value in state.summary.items()} | {
        "quality": quality,
        "flags": flags,
    }


def unlike(summaries: Mapping[str, dict[str, Any]], training: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A problem for each kind of tissue map that was not made as any of a risk model's `training` maps was."""

    def alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
        keys = ["classes", *(["weights"] if one["weights"] and other["weights"] else ["model", "trained_on"])]
        return all(one[k] == other[k] for k in keys) and math.isclose(
            one["stride_um"], other["stride_um"], rel_tol=0.05
        )

    def described(made: dict[str, Any]) -> str:
        weights = f", weights {made['weights'][:8]}" * bool(made["weights"])
        return f'the tissue model "{made["model"]}" ({made["stride_um"]:.0f} µm; {listed(made["classes"])}{weights})'

    others: dict[str, list[str]] = {}
    for name, summary in summaries.items():
        if training and not any(alike(summary["made"], made) for made in training):
            others.setdefault(described(summary["made"]), []).append(name)
    for way, names in others.items():
        yield (
            f"{listed(names, 3)} came from {way}. The risk model was trained on maps from {described(training[0])}. "
            "Measure the slides in the same way."
        )


def pooled(summaries: Sequence[dict[str, Any]]) -> Composition:
    slides = [Composition(**summary["composition"]) for summary in summaries]
    return Composition.pooled(slides) if len(slides) > 1 else slides[0]


def methods(
    model: TissueModel | None, *, tissue_mask: bool, outlines: bool, maps: int, encodings: Iterable[Encoding]
) -> list[str]:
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
    for each in encodings:
        paragraphs.append(
            f"Up to {each.patching.count} patches of {each.patching.patch_um:g} µm with the highest tumour probability "
            f"were {'normalised by the method of Macenko and ' * each.patching.stain}encoded by {each.encoder.name}."
        )
    return paragraphs
