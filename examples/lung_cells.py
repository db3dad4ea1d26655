"""Turn a published table of lung-cancer cells into a study: lung_cells.py SOURCE STUDY

SOURCE holds `cells.csv.gz` (285,412 cells that inForm phenotyped, in 247 fields) and `patients.csv` (50 patients),
from the data of github.com/julia-wrobel/mxfda.
"""

import shutil
import sys
from pathlib import Path

import tomlkit

from trigone import Study
from trigone.io.table import read_text_table, write_table


def main(source: Path, study: Path) -> None:
    study.mkdir(parents=True)
    for name in ("cells.csv.gz", "patients.csv"):
        shutil.copyfile(source / name, study / name)
    Study(study).init()
    # The table does not say that its positions are in µm.
    write_table(read_text_table(study / "images.csv").assign(mpp=1), study / "images.csv")
    settings = tomlkit.parse((study / "study.toml").read_text(encoding="utf-8"))
    settings["endpoints"]["os"].update(event_values=["1"], no_event_values=["0"])  # 1 is death
    settings["mif"]["regions"] = ["tissue"]  # a field of 674 by 504 µm has no room for a front
    settings["mif"]["pairs"] = [
        [centre, other] for centre in ("CK", "buds") for other in ("CD8", "CD4", "CD14", "CD19")
    ]
    (study / "study.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
