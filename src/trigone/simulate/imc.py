"""Simulated IMC cores with known cell types, on the panel of the IMC paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

from trigone.core.arrays import Floats, Integers
from trigone.imc.markers import drafted_panel
from trigone.io.imc.panel import panel_table
from trigone.io.imc.stack import write_mask
from trigone.io.imc_image import ImcImage, write_imc_image
from trigone.io.table import write_table

_PANEL = (
    "Pr141 SMA, Nd142 Pan-keratin, Nd143 CD38, Nd144 CD14, Nd145 T-bet, Nd146 CD16, Sm147 CD163, Nd148 ICOS, "
    "Sm149 CD15, Eu151 Vimentin, Sm152 CD45, Sm154 CD11c, Gd155 FOXP3, Gd156 CD4, Tb159 CD68, Gd160 VISTA, "
    "Dy161 CD20, Dy162 CD8a, Dy163 CD11b, Ho165 PD-1, Er166 CD56, Er167 Granzyme B, Er168 Ki67, "
    "Tm169 GATA3, Er170 CD3, Yb171 TGF-β, Yb174 HLA-DR, Lu175 CD25, Yb176 CD204, Ir191 DNA1, Ir193 DNA2"
)
METALS = {name: metal for metal, name in (entry.split(" ", 1) for entry in _PANEL.split(", "))}
TYPES = {  # each type's mean counts in a pixel
    "Tumour cells": {"Pan-keratin": 14, "GATA3": 1},
    "Ki67+ tumour cells": {"Pan-keratin": 12, "Ki67": 10, "GATA3": 1},
    "CD8 T cells": {"CD45": 8, "CD3": 7, "CD8a": 9, "Granzyme B": 2, "PD-1": 1, "T-bet": 1},
    "CD4 T cells": {"CD45": 8, "CD3": 7, "CD4": 7, "ICOS": 1, "CD25": 1},
    "B cells": {"CD45": 8, "CD20": 10, "HLA-DR": 4},
    "Plasma cells": {"CD45": 2, "CD38": 12, "VISTA": 2},
    "M2 macrophages": {"CD45": 4, "CD68": 9, "CD163": 8, "CD204": 5, "CD14": 5, "HLA-DR": 3, "CD11c": 1},
    "Granulocytes": {"CD45": 2, "CD15": 12, "CD11b": 6, "CD16": 4, "VISTA": 2},
    "Fibroblasts": {"Vimentin": 12, "TGF-β": 1},
    "SMA+ stromal cells": {"SMA": 14, "Vimentin": 4},
}
FEW_MARKERS = (
    "SMA",
    "Pan-keratin",
    "CD38",
    "CD163",
    "CD15",
    "Vimentin",
    "CD45",
    "CD4",
    "CD68",
    "CD20",
    "CD8a",
    "Ki67",
    "CD3",
    "DNA1",
)
_SPACING_PX, _CELL_PX, _NUCLEUS_PX, _BACKGROUND = 12.43, 6.0, 3.2, 0.08  # which gives the paper's 6,470 cells a mm²


@dataclass(frozen=True)
class Core:
    image: ImcImage
    mask: Integers
    cells: pd.DataFrame  # by label: x_um, y_um and type


def simulate_core(
    level: float, *, size_px: int = 200, markers: Sequence[str] = tuple(METALS), seed: int | Sequence[int] = 0
) -> Core:
    """Nests of tumour in stroma, at 1 µm, with Poisson counts and its own gain for each marker.

    As `level` runs from 0 to 1, plasma cells and fibroblasts grow commoner, and immune cells leave the nests.
    """
    random = np.random.default_rng(seed)
    xy = _centres(size_px, random)
    kinds = _kinds(xy, float(np.clip(level, 0, 1)), size_px, random)
    seeds = np.zeros((size_px, size_px), np.int32)
    seeds[xy[:, 1], xy[:, 0]] = np.arange(1, len(xy) + 1)
    distance, (y, x) = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    mask = np.where(distance <= _CELL_PX, seeds[y, x], 0)
    nuclear = np.clip(_NUCLEUS_PX + 0.5 - distance, 0, 1)
    pixels = np.empty((len(markers), size_px, size_px), np.float32)
    for plane, marker in zip(pixels, markers, strict=True):
        is_dna = marker.startswith("DNA")
        means = np.array([25 if is_dna else counts.get(marker, 0) for counts in TYPES.values()])[kinds]
        own = np.append(0, means * random.lognormal(0, 0.15 if is_dna else 0.35, len(xy)))[mask]
        where = nuclear if is_dna or marker == "Ki67" else 1 - 0.7 * nuclear
        light = cv2.GaussianBlur((own * where).astype(np.float32), (0, 0), 0.7)
        plane[:] = random.poisson((light + _BACKGROUND) * random.lognormal(0, 0.25))
    cells = pd.DataFrame(xy + 0.5, pd.RangeIndex(1, len(xy) + 1, name="cell"), ["x_um", "y_um"])
    return Core(ImcImage(pixels, tuple(markers), 1.0), mask, cells.assign(type=np.array(list(TYPES))[kinds]))


def _centres(size_px: int, random: np.random.Generator) -> Integers:
    across = max(round(size_px / _SPACING_PX), 1)
    steps = (np.arange(across) + 0.5) * size_px / across
    grid = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    return np.clip(grid + random.uniform(-2.8, 2.8, grid.shape), 0, size_px - 1).astype(int)


def _kinds(xy: Integers, level: float, size_px: int, random: np.random.Generator) -> Integers:
    def field() -> Floats:
        """Smooth over about 100 µm, and uniform from 0 to 1 over the cells."""
        coarse = random.normal(size=(size_px // 90 + 3,) * 2)
        return ndimage.map_coordinates(coarse, xy.T / 90 + 0.5, order=2).argsort().argsort() / len(xy)

    inside = 0.25 * (1 - level) + 0.02  # the proportion of immune cells in a nest
    dividing = random.uniform(0.15, 0.5)  # the proportion of tumour cells with Ki67
    nest = np.array([(1 - inside) * (1 - dividing), (1 - inside) * dividing, 0.8 * inside, 0.2 * inside, *[0] * 6])
    stroma = np.array([0, 0, 10, 12, 4, 3 + 16 * level, 14, 8, 12 + 16 * level, 12]) * random.lognormal(0, 0.2, 10)
    follicle = np.array([0, 0, 1, 2.5, 6.5, *[0] * 5])
    place = np.where(field() < random.uniform(0.3, 0.6), 0, np.where(field() < 0.08, 2, 1))
    chances = np.array([each / each.sum() for each in (nest, stroma, follicle)]).cumsum(axis=1)[place]
    return (random.random((len(xy), 1)) > chances[:, :-1]).sum(axis=1)


def write_cohort(
    folder: Path,
    levels: Mapping[str, float],
    *,
    size_px: int = 200,
    markers: Sequence[str] = FEW_MARKERS,
    masks: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """Write a core for each patient, and `panel.csv`, under `folder`/imc. `levels` are as in `simulate_core`.

    Returns the rows of `images.csv`, with paths relative to `folder`. With `masks` they name the true masks, so that
    no network runs. The study's `[imc]` section needs `panel = "imc/panel.csv"`.
    """
    imc_folder = folder / "imc"
    imc_folder.mkdir(parents=True, exist_ok=True)
    write_table(panel_table(drafted_panel([METALS[marker] for marker in markers], markers)), imc_folder / "panel.csv")
    rows = []
    for place, (patient, level) in enumerate(levels.items()):
        core = simulate_core(level, size_px=size_px, markers=markers, seed=(seed, place))
        row = {"patient": patient, "modality": "imc", "path": f"imc/{patient}_imc.ome.tif"}
        rows.append(row)
        write_imc_image(core.image, folder / row["path"])
        if masks:
            row["mask"] = f"imc/{patient}_mask.tiff"
            write_mask(core.mask, folder / row["mask"])
    return pd.DataFrame(rows)
