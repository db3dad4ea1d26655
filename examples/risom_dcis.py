"""Turn the Risom cohort of ductal carcinoma in situ into a study: risom_dcis.py SOURCE STUDY

SOURCE holds `img/*.tiff`, `panel.csv` and `patients.csv`: 58 patients with one 18-channel MIBI image each, of whom 14
progressed (Risom et al. 2022, as distributed with github.com/SydneyBioX/spicyWorkflow).
"""

import sys
from pathlib import Path

import pandas as pd

MPP = 500 / 1024
MEMBRANES = ("PanKRT", "VIM", "SMA", "CD45", "CD3", "CD14", "CD68", "CD31")
SETTINGS = """\
title = "Progression of ductal carcinoma in situ (Risom et al. 2022)"

[clinical]
table = "patients.csv"
patient = "Patient_ID"
adjust = ["Age"]

[endpoints.progression]
label = "Status"
event_values = ["progressor"]
no_event_values = ["nonprogressor"]

[imc]
panel = "panel.csv"
denoised = true  # its authors removed the background, so an empty channel is a true zero

[imc.clusters]
cofactor = 0.05  # small pixels hold few counts
"""


def main(source: Path, study: Path) -> None:
    study.mkdir(parents=True, exist_ok=True)
    patients, panel = (pd.read_csv(source / name, dtype=str) for name in ("patients.csv", "panel.csv"))
    patients[["Patient_ID", "Status", "Age", "TMAD_ID"]].to_csv(study / "patients.csv", index=False)
    panel["deepcell"] = panel["name"].map({"HH3": "1"} | dict.fromkeys(MEMBRANES, "2"))
    panel.to_csv(study / "panel.csv", index=False)
    paths = [source.resolve() / "img" / f"{name}.tiff" for name in patients["image"]]
    images = pd.DataFrame({"patient": patients["Patient_ID"], "modality": "imc", "path": paths, "mpp": MPP})
    images.to_csv(study / "images.csv", index=False)
    (study / "study.toml").write_text(SETTINGS)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
