"""The files that `docs/first-study.md` starts from: python -m trigone.simulate.tutorial DIR"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.core.arrays import Integers
from trigone.core.errors import InputError, TrigoneError
from trigone.core.tissue import CLASSES
from trigone.he.composition import biomarkers
from trigone.he.train.read_tiles import Sources
from trigone.he.train.run import train_tissue
from trigone.io.table import write_table
from trigone.simulate.cohorts import survival_table
from trigone.simulate.demo import PRESET, annotate
from trigone.simulate.slides import CELL_UM, layout, paint, write_slide

_MPP, _SIZE_UM = 4.0, (1920, 1408)
_SITES = ["Hospital A", "Hospital B"] * 25
_NEW = ("N01", "N02", "N03")
_PRESET = replace(PRESET, name="tutorial", architecture="test_resnet", learning_rate=1e-2, step_range=(80, 80))


def write_tutorial(folder: Path) -> None:
    """Write `study/`, with slides, a clinical table and a tissue model but no settings, and `new/`, with more slides.

    Only Coloc, tumour in muscle, sets the hazard.
    """
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Give the tutorial a new folder.")
    random = np.random.default_rng(0)
    study = folder / "study"
    layouts = [_slide(study / f"slides/P{number:03d}.svs", random) for number in range(1, len(_SITES) + 1)]
    coloc = np.array([biomarkers(labels, CLASSES, CELL_UM)["Coloc"] for labels in layouts])
    write_table(_clinical_table(coloc, random), study / "clinical.csv")
    for name in _NEW:
        _slide(folder / f"new/{name}.svs", random)
    for number in range(1, 6):
        path = folder / f"annotated/training{number}.svs"
        annotate(_slide(path, random), path.with_suffix(".geojson"), _MPP)
    sources = Sources([folder / "annotated"], tiles_per_class=100)
    train_tissue(sources, study / "models/tissue", _PRESET, trained_on="simulated slides", device="cpu")


def _slide(path: Path, random: np.random.Generator) -> Integers:
    labels = layout(random, invasion=random.random(), immunity=random.random(), size_um=_SIZE_UM)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_slide(path, paint(labels, _MPP, random), _MPP)
    return labels


def _clinical_table(coloc: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """The clinical table. Its follow-up column states no unit, so that the tutorial can show how to set one."""
    table = survival_table(coloc, random)
    return pd.DataFrame(
        {
            "Patient ID": table["patient"],
            "Site": _SITES,
            "Age": table["age"].astype(int),
            "Sex": random.choice(["female", "male"], len(table), p=[0.3, 0.7]),
            "OS time": table["months"],
            "OS status": np.where(table["died"], "Dead", "Alive"),
        }
    )


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("Usage: python -m trigone.simulate.tutorial DIR")
    try:
        write_tutorial(Path(sys.argv[1]))
    except TrigoneError as error:
        sys.exit(str(error))
