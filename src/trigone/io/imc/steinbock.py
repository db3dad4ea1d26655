"""A steinbock folder: `panel.csv`, `images.csv`, and a file for each image under `img/`, `masks/` and others."""

from pathlib import Path

import pandas as pd
import tifffile

from trigone.core.arrays import Integers
from trigone.core.errors import InputError
from trigone.io.imc import txt
from trigone.io.imc.stack import TIFF_SUFFIXES, write_mask
from trigone.io.imc_image import ImcImage
from trigone.io.table import read_text_table, write_table

PANEL, IMAGES = "panel.csv", "images.csv"


def folder_of(image: Path) -> Path | None:
    """The steinbock folder that a file is an image of, if any."""
    is_image = image.parent.name == "img" and image.suffix.lower() in TIFF_SUFFIXES
    return image.parent.parent if is_image and (image.parent.parent / PANEL).is_file() else None


def read_about(folder: Path) -> dict[str, dict[str, str]]:
    """What `images.csv` says of each image, by its file's name. It is empty if that table is not steinbock's."""
    try:
        cells = read_text_table(folder / IMAGES, expect=("image", "width_px"))
    except InputError:
        return {}
    rows = [row.dropna().to_dict() for _, row in cells.iterrows()] if "width_px" in cells else []
    return {row["image"]: row for row in rows if "image" in row}


def pixel_size(about: dict[str, str]) -> float | None:
    """An image's pixel size in µm, where its row of `images.csv` shows it."""
    width_um, width_px = pd.to_numeric([about.get("acquisition_width_um"), about.get("width_px")], errors="coerce")
    if width_um > 0 and width_px > 0:
        return float(width_um / width_px)
    return txt.MPP if about.get("source_file", "").lower().endswith(".txt") else None


def write_image(folder: Path, name: str, image: ImcImage) -> dict[str, object]:
    """Write an image as an ImageJ hyperstack, and return its row of `images.csv`."""
    (folder / "img").mkdir(exist_ok=True)
    tifffile.imwrite(folder / "img" / f"{name}.tiff", image.pixels[None, None, ..., None], imagej=True)
    channels, height, width = image.pixels.shape
    sizes = {"acquisition_width_um": width * image.mpp, "acquisition_height_um": height * image.mpp}
    return {"image": f"{name}.tiff", "width_px": width, "height_px": height, "num_channels": channels, **sizes}


def write_objects(folder: Path, name: str, mask: Integers, tables: dict[str, pd.DataFrame]) -> None:
    """Write a mask, and tables that are indexed by its labels, each under the folder that it is named for."""
    (folder / "masks").mkdir(exist_ok=True)
    write_mask(mask, folder / "masks" / f"{name}.tiff")
    for kind, table in tables.items():
        write_table(table.rename_axis("Object").reset_index(), folder / kind / f"{name}.csv")
