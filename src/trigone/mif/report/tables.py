"""What the report is told of a study's mIF images."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from trigone.core.records import ImageRecord, ReportSection
from trigone.core.text import listed
from trigone.mif.features import BUDS
from trigone.mif.plan import MeasuredImage, MifRun
from trigone.mif.settings import FRONT_REGIONS
from trigone.mif.thresholds import ThresholdSource
from trigone.pipeline.keys import fingerprint

_EXAMPLES = 4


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


def report_section(run: MifRun, records: Sequence[ImageRecord], dictionary: pd.DataFrame) -> ReportSection:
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
        "trigone.mif.report.section:add_mif", fingerprint([each.digest for each in examples]), arguments
    )


def threshold_notes(run: MifRun) -> Iterator[str]:
    absent = (
        row["marker"] + f" (section {row['section']})" * bool(row["section"])
        for row in marker_rows(run)
        if row["role"] and row["cells"] and not row["positive"]
    )
    if names := listed(dict.fromkeys(absent), last="or"):
        yield f"No cell is positive for {names}. If that is wrong, give a threshold, or correct the panel's types."
