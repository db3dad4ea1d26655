"""What a pathologist must check of multiplex immunofluorescence: outlines, thresholds, regions and buds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.core.records import ImageRecord
from trigone.mif.report.figures import thresholds_figure
from trigone.mif.thresholds import ThresholdSource
from trigone.render.document import Document
from trigone.render.formatting import DASH, Row, number, sentences, when
from trigone.render.gallery import thumbnail_of

_MOST_PANELS, _MOST_FIGURES, _EXAMPLE_PX = 12, 8, 1440
_AREAS = {"tissue_mm2": "Tissue", "core_mm2": "Core", "front_in_mm2": "Front-in", "front_out_mm2": "Front-out"}


def add_mif(
    page: Document,
    *,
    results: Path,
    markers: Sequence[Row],
    images: pd.DataFrame,
    dictionary: pd.DataFrame,
    examples: Sequence[ImageRecord],
) -> None:
    page.section("Multiplex immunofluorescence")
    page.text(
        "Every mIF biomarker rests on the outlines, thresholds and regions below.",
        "Have a pathologist check them, and each image's overview at the end of this report.",
        style="caution",
    )
    _examples(page, results, examples)
    if markers:
        _thresholds(page, markers)
    _regions(page, images)
    page.section("Names and units", level=3)
    page.csv("mif_features", dictionary)
    rows = [[(row.name, row.meaning, row.unit)] for row in dictionary.itertuples()]
    sizes = ", ".join(f"{count:,} {kind}" for kind, count in dictionary["set"].value_counts(sort=False).items())
    page.table(f"The mIF features: {sizes}.", ["Name", "Meaning", "Unit"], [], rows, csv="mif_features", open_rows=0)


def _examples(page: Document, results: Path, examples: Sequence[ImageRecord]) -> None:
    page.section("Outlines", level=3)
    page.text(
        "On the left is the whole image with its tissue, its regions, its buds as rings and their hotspot.",
        "A cell table has a dot for each cell. An image also has one field, marked by a square, with every nucleus",
        "outlined and the epithelium tinted green, and below it each marker on its batch's fixed range.",
        style="note",
    )
    cards: list[dict[str, Any]] = [
        {"image": each.image, "caption": f"patient {each.patient}", "flags": "; ".join(each.flags)}
        | thumbnail_of(results / each.picture, _EXAMPLE_PX)
        for each in examples
    ]
    page.add("gallery", cards=cards, columns=1 if any(card.get("width", 0) > 1000 for card in cards) else 2)


def _thresholds(page: Document, markers: Sequence[Row]) -> None:
    page.section("Thresholds", level=3)
    page.csv("mif_thresholds", pd.DataFrame(markers).drop(columns="histogram"))
    batches: dict[str, list[Row]] = {}
    for row in markers:
        batches.setdefault(", ".join(filter(None, (row["section"], row["batch"]))) or "All", []).append(row)
    groups = [[(name * (not place), *_marker(row)) for place, row in enumerate(rows)] for name, rows in batches.items()]
    note = sentences(
        "Thresholds and ranges are in the images' own units; normalised is the threshold's place in the range.",
        *when(
            any(row["source"] == ThresholdSource.AUTOMATIC for row in markers),
            "An automatic threshold is a starting point.",
        ),
        "A row in edits/thresholds.csv replaces any of them.",
    )
    labels, columns = ["Batch", "Marker", "Source"], ["Threshold", "Range", "Normalised", "Positive cells (%)"]
    page.table("Marker positivity.", labels, columns, groups, csv="mif_thresholds", note=note)
    for name, rows in list(batches.items())[:_MOST_FIGURES]:
        if shown := sorted((row for row in rows if row["histogram"]), key=lambda row: not row["role"])[:_MOST_PANELS]:
            title = f"Each threshold on the histogram of its cells{f' ({name})' * (len(batches) > 1)}."
            page.figure(thresholds_figure(shown), f"mif thresholds {name}", title, "Positive cells are orange.")


def _marker(row: Row) -> list[str]:
    source = row["source"].label + f", edited in {row['edited_images']:,} image(s)" * bool(row["edited_images"])
    span = DASH if row["high"] is None else f"{number(row['low'])} to {number(row['high'])}"
    threshold, normalised = (DASH if row[key] is None else number(row[key]) for key in ("threshold", "normalised"))
    share = f"{row['positive']:,} ({100 * row['positive'] / max(row['cells'], 1):.1f})"
    return [row["marker"], source, threshold, span, normalised, share]


def _regions(page: Document, images: pd.DataFrame) -> None:
    page.section("Regions and buds", level=3)
    page.csv("mif_regions", images)
    areas = {key: name for key, name in _AREAS.items() if images[key].any()}
    counts = {"cells": "Cells"} | {key: key.capitalize() for key in ("buds", "hotspot") if key in images}
    rows = [
        [
            [
                row["image"],
                row["patient"],
                *(number(row[key]) for key in areas),
                *(DASH if pd.isna(row[key]) else f"{row[key]:,.0f}" for key in counts),
                *when("grade" in row, row.get("grade") if isinstance(row.get("grade"), str) and row["grade"] else DASH),
            ]
        ]
        for row in images.to_dict("records")
    ]
    note = sentences(
        "Areas are in mm².",
        *when(
            "grade" in images,
            "The hotspot is the most buds in a circle of 0.785 mm², graded as the ITBCC does: Bd1 for 0 to 4, Bd2 for",
            "5 to 9, and Bd3 for more. Those grades come from colorectal H&E. Less tissue than that has no grade.",
        ),
    )
    columns = [*areas.values(), *counts.values(), *when("grade" in images, "Grade")]
    page.table(
        "Each image's regions and buds.",
        ["Image", "Patient"],
        columns,
        rows,
        csv="mif_regions",
        note=note,
        open_rows=10,
    )
