"""Train the nuclei model that Trigone ships, and score it: train_nuclei_model.py DATA OUT

DATA holds `dsb2018` and `sbsst265`, each with `images/NAME.png` and `labels/NAME.png`; the model's card names their
sources. OUT gets the model, as `nuclei_model`, and the five models that lead up to it and score it. Those that are
there already are not trained again. It takes about 30 minutes on one core.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import torch

from trigone.cells import find_cell_model, segment
from trigone.cells.levels import resampled
from trigone.cells.model import CellConfig
from trigone.cells.network import build_cell_network, load_cell_network, save_cell_model
from trigone.cells.train.augmentation import as_counts
from trigone.cells.train.evaluation import Matches, match_nuclei
from trigone.cells.train.examples import Outlined
from trigone.cells.train.fit_nuclei import FINE_TUNING_RATE, fit_nuclei
from trigone.cli.output import progress_bars, show_table
from trigone.io.atomic import new_folder
from trigone.simulate.nuclei import simulate_nuclei

CONFIG = CellConfig(
    kind="nuclei", trained_on="public images of cultured cells and of four tissue sections, and simulated tissue"
)


@cache
def read(path: Path) -> Outlined:
    labels = cv2.imread(str(path.parents[1] / "labels" / path.name), cv2.IMREAD_UNCHANGED)
    return Outlined(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.float32), labels.astype(np.int32))


@cache
def simulated() -> list[Outlined]:
    return [Outlined(*simulate_nuclei(192, 16, seed)) for seed in range(800)]


def train(out: Path, start: Path | None, cultured: Sequence[Path], tissue: Sequence[Path]) -> None:
    """With no `start`, from random weights. Half the crops are simulated, or 40% once tissue makes up 35%."""
    if out.exists():
        return
    real = [read(path) for path in (*cultured, *tissue)]
    sizes = np.sqrt([each.labels.max() for each in real[: len(cultured)]])
    shares = (0.25, 0.35, 0.4) if tissue else (0.5, 0, 0.5)
    weights = [*(shares[0] * sizes / sizes.sum()), *(shares[1] / len(tissue) for _ in tissue)]
    weights += [shares[2] / len(simulated())] * len(simulated())
    torch.manual_seed(0)
    network = load_cell_network(find_cell_model(start)) if start else build_cell_network(CONFIG)
    with new_folder(out) as draft, progress_bars() as progress:
        fit_nuclei(
            network,
            real + simulated(),
            weights,
            steps=600 if start else 16_000,
            learning_rate=FINE_TUNING_RATE if start else 6e-3,
            seed=1 if start else 0,
            device=torch.device("cpu"),
            progress=progress,
        )
        save_cell_model(network, CONFIG, draft)


def rescaled(example: Outlined, diameter_px: float) -> Outlined:
    height, width = (round(side * diameter_px / example.diameter_px) for side in example.labels.shape)
    labels = cv2.resize(example.labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    return Outlined(resampled(example.image, (height, width)), labels)


def as_imc(example: Outlined, counts: float) -> Outlined:
    small = rescaled(example, 8)
    return Outlined(as_counts(small.light, counts, np.random.default_rng(0)), small.labels)


CHANGES: dict[str, Callable[[Outlined], Outlined]] = {
    "As they are": lambda each: each,
    **{f"Nuclei of {px} px": partial(rescaled, diameter_px=px) for px in (6, 12, 50)},
    **{f"As IMC, {counts} counts a pixel": partial(as_imc, counts=counts) for counts in (20, 3)},
}


def score(cases: Sequence[tuple[Path, Path]], change: Callable[[Outlined], Outlined]) -> Matches:
    """Over pairs of an image and a model that never saw it. The model is told neither size nor pixel size."""
    changed = ((change(read(path)), model) for path, model in cases)
    return sum((match_nuclei(each.labels, segment(each.image, model=model)) for each, model in changed), Matches())


def main(data: Path, out: Path) -> None:
    images = sorted(data.glob("*/images/*.png"))
    tissue = [path for path in images if path.name.startswith("Ganglioneuroblastoma")]
    cultured = [path for path in images if path not in tissue]
    held = cultured[::5]
    kept = [path for path in cultured if path not in held]
    train(out / "base", None, kept, [])
    left_out = [(path, out / f"without_{path.stem}") for path in tissue]
    for path, folder in left_out:
        train(folder, out / "base", kept, [other for other in tissue if other != path])
    train(out / "nuclei_model", out / "base", kept, tissue)

    sets = [(path, out / "nuclei_model") for path in held], left_out, [(path, out / "base") for path in tissue]
    rows = [(name, *(f"{score(each, change).f1:.3f}" for each in sets[:2])) for name, change in CHANGES.items()]
    show_table(["F1 at IoU 0.5", "Cultured", "Tissue"], rows)
    print("Cultured nuclei:", score(sets[0], CHANGES["As they are"]))
    for name, cases in zip(("left out", "before any tissue"), sets[1:], strict=True):
        each = [score([case], CHANGES["As they are"]) for case in cases]
        print(f"Tissue, {name}:", *(f"{one.f1:.3f}" for one in each), sum(each, Matches()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
