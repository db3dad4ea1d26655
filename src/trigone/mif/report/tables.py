"""The tables from which the report draws its mIF section."""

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
    """A row for each marker of each batch: its threshold, range, positive cells and histogram of mean intensities."""
    for batch in run.batches:
        images = [done for done in run.done.values() if done.batch is batch]
        for marker in batch.panel.called:
            classified = [done for done in images if marker.name in done.summary["positive"]]
            if not classified:
                continue
            thresholded = [done for done in classified if marker.name in done.thresholds]
            threshold = batch.thresholds.get(marker.name) if thresholded else None
            if threshold:
                source = threshold.source
            else:
                source = ThresholdSource.EDITED if thresholded else ThresholdSource.CELL_TABLE
            histogram = Counter[str]()
            for done in thresholded:
                histogram.update(done.intensities.histograms[done.intensities.channels[marker.name]])
            yield {
                "section": batch.section,
                "batch": batch.panel.name,
                "marker": marker.name,
                "role": marker.role,
                "source": source,
                "threshold": threshold.value if threshold else None,
                **{key: getattr(threshold, key) if threshold else None for key in ("low", "high", "normalised")},
                "edited_images": sum(done.thresholds[marker.name] != threshold for done in thresholded),
                "positive": sum(done.summary["positive"][marker.name] for done in classified),
                "cells": sum(done.summary["quality"]["cells"] for done in classified),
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
    """The mIF section. Its examples are each section's unflagged and flagged image with the most cells."""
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
    absent = []
    for row in marker_rows(run):
        if row["role"] and row["cells"] and not row["positive"]:
            section = f" (section {row['section']})" if row["section"] else ""
            absent.append(row["marker"] + section)
    if names := listed(dict.fromkeys(absent), last="or"):
        yield f"No cell is positive for {names}. If that is wrong, give a threshold, or correct the panel's types."
