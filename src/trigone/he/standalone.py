"""H&E slides without a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trigone.core.errors import InputError, raise_if_problems
from trigone.core.progress import TIMEOUT_S, Progress, silent
from trigone.core.records import Exclusion
from trigone.he.composition import DEFINITIONS
from trigone.he.model import TissueModel, as_tissue_model
from trigone.he.plan import pooled_composition, slide_chain
from trigone.he.steps.job import SlideJob
from trigone.io.slides.formats import slide_stem
from trigone.io.table import write_table
from trigone.modality.exclusions import write_exclusions
from trigone.modality.image_set import ImageSet
from trigone.pipeline.runner import running_in
from trigone.pipeline.step import SLIDE


@dataclass(frozen=True)
class SegmentationResult:
    biomarkers: pd.DataFrame  # a row for each slide that was measured
    failed: dict[str, str]  # the reason, by image


def segment_slides(
    slides: Sequence[str | Path],
    model: TissueModel | str | Path,
    out: str | Path,
    *,
    mpp: float | None = None,
    tissue_mask: bool = True,
    outline: str | Path | None = None,
    device: str = "auto",
    timeout_s: float = TIMEOUT_S,
    progress: Progress = silent,
) -> SegmentationResult:
    """Measure each slide into `out/<stem>/`, and list them in `out/biomarkers.csv` and `out/exclusions.csv`.

    `outline` is a GeoJSON file for one slide, or a folder with `<stem>.geojson` for each.
    """
    model = as_tissue_model(model)
    out, named = Path(out), _by_name(slides)
    outline = Path(outline) if outline else None
    if outline and not outline.is_dir() and len(named) > 1:
        raise InputError(f"{outline} can outline only one slide. Give a folder with <stem>.geojson for each.")
    with running_in(out, timeout_s, progress) as runner:
        images, chains = ImageSet(runner, named), {}
        for name, path in named.items():
            mask = outline / f"{name}.geojson" if outline and outline.is_dir() else outline
            with images.excluding(name):
                job = SlideJob(path, mpp, tissue_mask, mask)
                chains[name] = slide_chain(name, job, model, out / name, device, runner.digests)
        images.failed |= runner.hash_files({name: chain[0].files[SLIDE] for name, chain in chains.items()})
        images.run(chains)
        rows = [_row(name, images.summary(name)) for name in images.usable]
        table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=["image", *DEFINITIONS])
        write_table(table, out / "biomarkers.csv")
        write_exclusions([Exclusion("", name, "he", reason) for name, reason in images.failed.items()], out)
    return SegmentationResult(table, images.failed)


def _row(name: str, summary: dict) -> dict[str, object]:
    source = {key: summary[key] for key in ("model", "trained_on")}
    return {
        "image": name,
        **pooled_composition([summary]).biomarkers,
        **summary["quality"],
        "flags": "; ".join(summary["flags"]),
        **source,
    }


def _by_name(slides: Sequence[str | Path]) -> dict[str, Path]:
    groups: dict[str, list[Path]] = {}
    for path in dict.fromkeys(map(Path, slides)):
        groups.setdefault(slide_stem(path).casefold(), []).append(path)
    raise_if_problems(
        f"{' and '.join(map(str, group))} would share one results folder. Rename one, or give each its own --out."
        for group in groups.values()
        if len(group) > 1
    )
    return {slide_stem(path): path for (path,) in groups.values()}
