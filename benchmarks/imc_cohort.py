"""A simulated cohort of the IMC paper's size, from images to report: imc_cohort.py NEW_FOLDER [CORES]

It has 82 cores of 1,000 px square, 31 channels and about 530,000 cells, and takes 2 GB of disk. Nothing is given but
the images and the panel, so the network segments every core.
"""

import json
import resource
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import TRIGONE, timed

from trigone.io.h5ad import read_cells
from trigone.simulate.imc import METALS, write_cohort

SETTINGS = """\
simulated = true
[clinical]
table = "clinical.csv"
patient = "id"
[endpoints.bcg]
label = "failed"
[endpoints.pfs]
time = "months"
unit = "months"
event = "progressed"
[imc]
panel = "imc/panel.csv"
"""


def write_study(folder: Path, cores: int) -> None:
    random = np.random.default_rng(0)
    levels = pd.Series(random.random(cores), [f"P{number:02d}" for number in range(cores)])
    rows = write_cohort(folder, levels.to_dict(), size_px=1000, markers=list(METALS), masks=False)
    rows.to_csv(folder / "images.csv", index=False)
    months = random.exponential(np.exp(5.5 - 2 * levels))
    clinical = {"failed": random.random(cores) < levels, "months": months.clip(1, 60), "progressed": months < 60}
    pd.DataFrame(clinical).astype(int).rename_axis("id").to_csv(folder / "clinical.csv")
    (folder / "study.toml").write_text(SETTINGS)


def main(folder: Path, cores: int) -> None:
    write_study(folder, cores)
    run = timed(*TRIGONE, "run", folder, "--timeout", 3600)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cells = sum(len(read_cells(path).cells) for path in folder.glob("results/images/*/cells.h5ad"))
    print(
        f"{cells:,} cells: {run.seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} processor s, {run.peak_gb:.2f} GB"
    )
    steps = pd.DataFrame(json.loads(max(folder.glob("results/runs/*.json")).read_text())["steps"])
    print(steps.groupby("step", sort=False)["seconds"].agg(["count", "sum"]).round(1).to_string())
    print(*run.output.splitlines()[-9:], sep="\n")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) == 3 else 82)
