"""Image quality: the tissue models, what failed or was flagged, and each image's overview."""

from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from trigone.core.records import Exclusion, ImageRecord
from trigone.report.document import Document, data_address
from trigone.report.figures.spreads import histograms_figure
from trigone.report.sections.patients import characteristics_table
from trigone.report.summary import tissue_models
from trigone.report.words import counted, number
from trigone.risk.describe import characteristics

MOST_PICTURES = 800
_LAYOUTS = ((8, 2, 920), (60, 3, 600), (400, 4, 360), (MOST_PICTURES, 5, 260))  # images, columns, pixels
_UNITS = {"mm2": "mm²", "um2": "µm²", "um": "µm", "px": "pixels"}


def add_images(page: Document, images: Sequence[ImageRecord], exclusions: Sequence[Exclusion]) -> None:
    failed = [(row.image, row.patient, row.reason) for row in exclusions if row.image]
    if not images and not failed:
        return
    page.section("Image quality", "images")
    flagged = sum(bool(image.flags) for image in images)
    page.text(*tissue_models(images), f"Flagged for a look: {flagged:,}. Failed or left out: {len(failed):,}.")
    if images:
        page.text(
            "A tissue model can be wrong on tissue unlike its training data. Check the overviews before relying on a biomarker.",
            style="caution",
        )
        _quality(page, images)
    if flags := Counter(flag for image in images for flag in image.flags).most_common():
        page.csv("image_flags", pd.DataFrame(flags, columns=["flag", "images"]))
        rows = [[(flag, f"{count:,}")] for flag, count in flags]
        page.table(
            "Flags. A flagged image is still analysed.", ["Flag", "Images"], rows, csv="image_flags", open_rows=10
        )
    if failed:
        page.csv("images_left_out", pd.DataFrame(failed, columns=["image", "patient", "reason"]))
        header, title = ["Image", "Patient", "Reason"], "Images that failed or were left out."
        page.table(title, header, [[row] for row in failed], csv="images_left_out", labels=3, open_rows=10)


def _quality(page: Document, images: Sequence[ImageRecord]) -> None:
    quality = pd.DataFrame([image.quality for image in images], dtype=float).replace([np.inf, -np.inf], np.nan)
    names = ("image", "patient", "modality", "model", "trained_on", "picture")
    about = [{name: getattr(image, name) for name in names} | {"flags": "; ".join(image.flags)} for image in images]
    page.csv("images", pd.concat([pd.DataFrame(about), quality], axis="columns"))
    if not len((quality := quality.rename(columns=_spelled)).columns):
        return
    page.csv("image_quality", table := pd.DataFrame(characteristics(quality, {"Images": np.ones(len(images), bool)})))
    characteristics_table(page, "Measures of image quality.", table, "image_quality")
    varying = quality.loc[:, quality.max() - quality.min() > 1e-9 * quality.abs().max()]
    if len(images) >= 10 and len(varying.columns):
        page.figure(histograms_figure(varying.iloc[:, :9]), "image quality", "Distribution of image quality.")


def _spelled(key: str) -> str:
    """Such as "Tissue, mm²" for "tissue_mm2"."""
    *words, last = key.split("_")
    text = f"{' '.join(words)}, {_UNITS[last]}" if words and last in _UNITS else " ".join([*words, last])
    return "Pixel size, µm" if key == "mpp" else text[:1].upper() + text[1:]


def add_gallery(page: Document, images: Sequence[ImageRecord], results: Path, included: Collection[str]) -> None:
    if not images:
        return
    page.section("Overviews")
    shown = sorted(images, key=lambda image: not image.flags)[:MOST_PICTURES]
    columns, pixels = next(layout[1:] for layout in _LAYOUTS if len(shown) <= layout[0])
    page.text(
        f"The page has room for {len(shown):,} of the {counted(len(images), 'image')}." * (len(shown) < len(images)),
        "Flagged images come first." * any(image.flags for image in shown),
        "tables/images.csv gives the path of each overview at full size.",
        style="note",
    )
    cards = []
    with ThreadPoolExecutor(4) as threads:  # Pillow decodes without the interpreter's lock
        for image, picture in zip(
            shown, threads.map(lambda i: _thumbnail(results / i.picture, pixels), shown), strict=True
        ):
            flags = [*image.flags, *["not analysed"] * (image.patient not in included)]
            flags += ["the overview cannot be read"] * (not picture["source"])
            cards.append({"image": image.image, "caption": _caption(image), "flags": "; ".join(flags), **picture})
            page.tick()
    page.add("gallery", cards=cards, columns=columns)


def _caption(image: ImageRecord) -> str:
    parts = [f"patient {image.patient}"] * (image.patient not in image.image)
    return ", ".join([*parts, *(f"{number(v)} mm²" for key, v in image.quality.items() if key == "tissue_mm2")])


def _thumbnail(path: Path, pixels: int) -> dict[str, Any]:
    try:
        with Image.open(path) as whole:
            picture = whole.convert("RGB")
    except OSError:
        return {"source": ""}
    picture.thumbnail((pixels, pixels), Image.Resampling.BILINEAR, reducing_gap=1.5)
    picture.save(buffer := BytesIO(), "JPEG", quality=72, optimize=True)
    return {"source": data_address(buffer.getvalue(), "image/jpeg"), "width": picture.width, "height": picture.height}
