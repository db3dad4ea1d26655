"""Trigone's cells against the Mesmer masks of the Bodenmiller lab's test data: imc_masks.py DATA

DATA holds `raw/` (five MCD files and the panel) and `steinbock/masks/`, from github.com/BodenmillerGroup/TestData.
Mesmer's masks are another model's result, not the truth.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from trigone import Study
from trigone.cells.train.evaluation import Matches, match_nuclei
from trigone.io.imc.stack import read_mask


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(data / "raw", (folder := Path(scratch)) / "raw")
        Study(folder).init()
        rows = pd.read_csv(folder / "images.csv")
        rows.assign(patient=rows["path"].map(lambda path: Path(path).stem)).to_csv(folder / "images.csv", index=False)
        with (folder / "study.toml").open("a") as settings:
            settings.write("umap = false\n")
        print("Failed:", Study(folder).run().failed or "none")
        theirs = [read_mask(data / "steinbock/masks" / f"{name}.tiff").astype(int) for name in rows["image"]]
        ours = [read_mask(folder / "results/images" / name / "mask.tiff").astype(int) for name in rows["image"]]
    each = [match_nuclei(a, b) for a, b in zip(theirs, ours, strict=True)]
    total = sum(each, Matches())
    a, b = (np.concatenate([mask.ravel() > 0 for mask in masks]) for masks in (theirs, ours))
    agreement = np.corrcoef([one.outlined for one in each], [one.found for one in each])[0, 1]
    print(f"{len(each)} images; {total.found} cells against Mesmer's {total.outlined} (r = {agreement:.2f} by image)")
    print(f"F1 at IoU over 0.5: {total.f1:.2f}; Dice of the cells' area: {2 * (a & b).sum() / (a.sum() + b.sum()):.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
