"""Turn published TCGA-BLCA tumour and lymphocyte heat maps into a study: tcga_blca_maps.py SOURCE STUDY

SOURCE holds `til_tmb_tumor/*_probability.png` (from github.com/hwanglab/tcga_tmb_prediction) and `survival.csv`.
In each picture red is the probability of lymphocytes, blue that of tumour, and black is glass.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from trigone import TissueMap
from trigone.io import write_tissue_map

CELL_UM = 111.0


def convert(picture: Path) -> TissueMap:
    red, green, blue = np.asarray(Image.open(picture).convert("RGB")).transpose(2, 0, 1) / 255
    empty = red + green + blue == 0
    tumour = blue * (1 - red)
    return TissueMap.from_labels(
        np.stack([tumour, red, np.where(empty, 0, 1 - red - tumour), empty]),
        ["tumour", "lymphocytes", "other tissue", "empty"],
        stride_um=CELL_UM,
        tile_um=CELL_UM,
        model="hwanglab/tcga_tmb_prediction",
        trained_on="the data that its authors describe",
    )


def main(source: Path, study: Path) -> None:
    for picture in sorted(source.glob("til_tmb_tumor/*_probability.png")):
        write_tissue_map(convert(picture), study / "maps" / picture.name.replace("_probability.png", ".ome.tif"))
    shutil.copyfile(source / "survival.csv", study / "survival.csv")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
