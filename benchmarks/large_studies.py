"""Whole commands on simulated studies as they grow: tables alone, and tissue maps."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import TRIGONE, timed

from trigone import TissueMap
from trigone.core.tissue import CLASSES
from trigone.io import write_tissue_map
from trigone.simulate.demo import clinical_table

SETTINGS = """
clinical = { table = "clinical.csv", patient = "Patient ID", adjust = ["Age", "Sex"], split = 0.7 }
[endpoints.os]
time = "OS months"
unit = "months"
event = "Status"
event_values = ["Dead"]
no_event_values = ["Alive"]
"""


def write_study(folder: Path, patients: int, *, maps: bool) -> None:
    random = np.random.default_rng(0)
    names = [f"P{number}" for number in range(patients)]
    values = pd.DataFrame(random.normal(size=(patients, 6)), columns=["Coloc", "IFS", *"abcd"])
    clinical_table(values.assign(patient=names), random).to_csv(folder / "clinical.csv", index=False)
    (folder / "study.toml").write_text(SETTINGS + ("" if maps else '[features]\ntable = "features.csv"'))
    if not maps:
        values.assign(**{"Patient ID": names}).to_csv(folder / "features.csv", index=False)
        return
    for name in names:
        labels = random.integers(8, size=(20, 20)).repeat(10, 0).repeat(10, 1)
        write_tissue_map(
            TissueMap(np.equal.outer(range(8), labels) * 1.0, CLASSES, 64, 128), folder / f"{name}.ome.tif"
        )
    images = pd.DataFrame({"patient": names, "modality": "he", "path": [f"{name}.ome.tif" for name in names]})
    images.to_csv(folder / "images.csv", index=False)


def main() -> None:
    for patients, maps in ((5_000, False), (50_000, False), (200, True), (2_000, True)):
        with tempfile.TemporaryDirectory() as folder:
            write_study(Path(folder), patients, maps=maps)
            runs = [(verb, timed(*TRIGONE, verb, folder)) for verb in ("check", "run", "run", "status")]
        figures = "; ".join(f"{verb} {run.seconds:.1f} s, {run.peak_gb:.2f} GB" for verb, run in runs)
        print(f"{patients:,} patients with {'a map each' if maps else 'six features'}: {figures}", flush=True)


if __name__ == "__main__":
    main()
