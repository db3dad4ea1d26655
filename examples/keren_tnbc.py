"""Turn the Keren cohort of triple-negative breast cancer into a study: keren_tnbc.py SOURCE STUDY

SOURCE holds `cells.csv.gz` and `patients.csv`: 170,171 typed cells of 33 patients (Keren et al. 2018, as distributed
with github.com/jrvanderdoes/funkycells). Its authors called each tumour mixed or compartmentalised, which any spatial
analysis should recover.
"""

import sys
from pathlib import Path

import pandas as pd

MPP = 800 / 2048
SETTINGS = """\
title = "Architecture of triple-negative breast cancer (Keren et al. 2018)"

[clinical]
table = "patients.csv"
patient = "patient"
adjust = ["age"]

[endpoints.mixed]
label = "architecture"
event_values = ["mixed"]
no_event_values = ["compartmentalized"]

[endpoints.os]
time = "os_days"
unit = "days"
event = "death"

[analysis]
cutoff = "median"
"""


def main(source: Path, study: Path) -> None:
    study.mkdir(parents=True, exist_ok=True)
    (patients := pd.read_csv(source / "patients.csv", dtype=str)).to_csv(study / "patients.csv", index=False)
    own = patients["patient"]
    images = {"patient": own, "modality": "imc", "path": source.resolve() / "cells.csv.gz", "region": own, "mpp": MPP}
    pd.DataFrame(images | {"image": "patient_" + own}).to_csv(study / "images.csv", index=False)
    (study / "study.toml").write_text(SETTINGS)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
