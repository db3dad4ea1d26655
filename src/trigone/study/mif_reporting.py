"""What the report is told of a study's mIF images."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.core.records import ImageRecord, ReportSection
from trigone.core.words import listed
from trigone.mif.features import BUDS
from trigone.mif.settings import FRONT_REGIONS
from trigone.mif.thresholds import ThresholdSource
from trigone.study.keys import fingerprint
from trigone.study.mif_method import Method
from trigone.study.mif_steps import MeasuredImage, MifImage, MifRun
from trigone.workflows.mif_job import OVERVIEW

_EXAMPLES = 4


def image_record(
    name: str, patient: str, entry: MifImage, done: MeasuredImage, method: Method, results: Path
) -> ImageRecord:
    model = None if entry.job.is_table or entry.job.labels else method.models["nuclei"]
    picture = Path(os.path.relpath(entry.called / OVERVIEW, results)).as_posix()
    named = (model.name, model.trained_on) if model else ("", "")
    return ImageRecord(name, patient, "mif", picture, done.digest, *named, done.summary["quality"], done.flags)


def marker_rows(run: MifRun) -> Iterator[dict[str, Any]]:
    """For each batch's markers: the threshold, the range, the cells called, and as "histogram" all cells' means."""
    for batch in run.batches:
        images = [done for done in run.done.values() if done.batch is batch]
        for marker in batch.panel.called:
            if not (called := [done for done in images if marker.name in done.summary["positive"]]):
                continue
            cut = [done for done in called if marker.name in done.thresholds]
            fixed, histogram = batch.thresholds.get(marker.name) if cut else None, Counter[str]()
            for done in cut:
                histogram.update(done.intensities.histograms[done.intensities.channels[marker.name]])
            yield {
                "section": batch.section,
                "batch": batch.panel.name,
                "marker": marker.name,
                "role": marker.role,
                "source": fixed.source if fixed else ThresholdSource.EDITED if cut else ThresholdSource.CELL_TABLE,
                "threshold": fixed and fixed.value,
                **{key: fixed and getattr(fixed, key) for key in ("low", "high", "normalised")},
                "edited_images": sum(done.thresholds[marker.name] != fixed for done in cut),
                "positive": sum(done.summary["positive"][marker.name] for done in called),
                "cells": sum(done.summary["quality"]["cells"] for done in called),
                "histogram": dict(histogram),
            }


def region_row(name: str, done: MeasuredImage) -> dict[str, Any]:
    tally = done.summary["tally"]
    row = {"image": name, "section": done.batch.section, "cells": done.summary["quality"]["cells"]}
    row |= {f"{region}_mm2": tally["area_mm2"][region] for region in ("tissue", *FRONT_REGIONS)}
    if done.features.has_buds:
        row |= {"buds": tally["counts"]["tissue"][BUDS], "hotspot": tally["hotspot"], "grade": done.summary["grade"]}
    return row


def exhibit(run: MifRun, records: Sequence[ImageRecord], dictionary: pd.DataFrame) -> ReportSection:
    """The examples are each section's image with the most cells, and its flagged one with the most."""
    done = run.done
    largest_first = sorted(records, key=lambda record: -record.quality["cells"])
    kinds = {(done[each.image].batch.section, bool(each.flags)): each for each in reversed(largest_first)}
    examples = [kinds[key] for key in sorted(kinds, key=lambda key: key[::-1])][:_EXAMPLES]
    arguments = {
        "markers": list(marker_rows(run)),
        "images": pd.DataFrame(
            [{"patient": each.patient} | region_row(each.image, done[each.image]) for each in records]
        ),
        "dictionary": dictionary,
        "examples": examples,
    }
    return ReportSection(
        "trigone.report.sections.mif:add_mif", fingerprint([each.digest for each in examples]), arguments
    )


def threshold_notes(run: MifRun) -> Iterator[str]:
    absent = (
        row["marker"] + f" (section {row['section']})" * bool(row["section"])
        for row in marker_rows(run)
        if row["role"] and row["cells"] and not row["positive"]
    )
    if names := listed(dict.fromkeys(absent), last="or"):
        yield f"No cell is positive for {names}. If that is wrong, give a threshold, or correct the panel's types."


def methods(method: Method, entries: Mapping[str, MifImage], done: Mapping[str, MeasuredImage]) -> list[str]:
    """How the mIF biomarkers were measured."""
    settings, jobs = method.settings, [entries[name].job for name in done]
    images, has_buds = [job for job in jobs if not job.is_table], any(each.features.has_buds for each in done.values())
    masked, tables = sum(bool(job.labels) for job in images), len(jobs) - len(images)
    sources = {threshold.is_users for each in done.values() for threshold in each.thresholds.values()}
    epithelium = method.models.get("epithelium")
    origin = f"the model {epithelium}" if epithelium else "the smoothed epithelial marker, with nuclei filled in"
    cells = {
        f"Nuclei in mIF images were segmented by the model {method.models['nuclei']}.": len(images) > masked,
        f"For {masked:,} image(s), label masks made elsewhere were used.": masked,
        f"Each marker was averaged over the nucleus and {settings.radius_um:g} µm around it.": images,
        f"For {tables:,} image(s), cells were read from tables made elsewhere, with any calls that they had.": tables,
        "A cell was positive at or above a threshold fixed for each marker and staining batch.": sources,
        "Thresholds that the authors did not set were the median, over development images with positive cells, of "
        "the level that parted those from the background; outcomes played no part.": False in sources,
        "Images were measured with the frozen model's settings and thresholds.": method.frozen is not None,
    }
    regions = {
        f"Tissue was the area of the cells, with gaps under {settings.tissue_gap_um:g} µm closed.": True,
        f"The epithelium was found from {origin}.": has_buds and images,
        f"In tables, epithelial cells within {settings.bud_link_um:g} µm counted as connected.": has_buds and tables,
        "A tumour bud was a connected epithelial object with one to four nuclei, not cut by the image's edge. The "
        f"tumour was the main mass of larger nests less than {settings.tumour_gap_um:g} µm apart.": has_buds,
        "Where the tissue, the tumour or areas to exclude had been outlined, the outlines were used instead.": any(
            job.outline or job.annotations or job.artefacts for job in jobs
        ),
        f"Front-in and front-out lay {settings.front_um:g} µm to each side of the tumour's border with other tissue, "
        "and the core was the rest of the tumour.": any(
            set(each.features.regions) - {"tissue"} for each in done.values()
        ),
    }
    correction = "no" if settings.correction == "none" else f"the {settings.correction}"
    pooling = {
        f"Cross-type Ripley's L was computed in each image's tissue with {correction} edge correction.": any(
            each.features.pairs for each in done.values()
        ),
        "Over a patient's images of one section, counts and areas were summed, and K was averaged by centres.": True,
    }
    return (
        [" ".join(text for text, holds in part.items() if holds) for part in (cells, regions, pooling)] if done else []
    )
