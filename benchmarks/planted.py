"""Whether each network finds a planted effect, and whether every kind finds nothing where there is nothing.

planted.py macrovision|univision|imc-mil FOLDER [PRESET]   a simulated study in FOLDER, through `trigone run`
planted.py chance KIND...                                   shuffled outcomes, and 500 noise features
planted.py waiting KIND...                                  the share of training that is spent waiting for data
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from trigone import Study, stats
from trigone.core.outcome import Label, Survival
from trigone.core.tissue import CLASSES
from trigone.io import write_tissue_map
from trigone.io.overlay import read_overlay
from trigone.nn import training
from trigone.risk.folds import stratified_folds
from trigone.risk.model_settings import settings_of
from trigone.risk.models.fitting import Fitter
from trigone.risk.models.inputs import Image, Inputs
from trigone.risk.models.spec import ModelSpec
from trigone.simulate import cohorts, demo, imc, slides

PATIENTS, SEEDS = 120, range(6)
Places = tuple[np.ndarray, np.ndarray]  # points in µm, and which of them are planted


def macrovision(folder: Path, patient: str, level: float, random: np.random.Generator) -> tuple[str, Places]:
    labels, invading = cohorts.nests_map(random, level)
    write_tissue_map(cohorts.as_tissue_map(labels), folder / f"{patient}.ome.tif")
    tissue = labels != CLASSES.index("empty")
    return f"{patient}.ome.tif", ((np.argwhere(tissue)[:, ::-1] + 0.5) * cohorts.STRIDE_UM, invading[tissue])


def univision(folder: Path, patient: str, level: float, random: np.random.Generator) -> tuple[str, Places]:
    """The layout is drawn without regard to `level`, which is the share of the tumour with another texture."""
    labels = slides.layout(random, invasion=random.random(), immunity=0.2, size_um=(2048, 1536))
    tumour = labels == CLASSES.index("tumour")
    across = np.indices(labels.shape)[1] * random.choice([-1, 1])
    high_grade = across < np.quantile(across[tumour], 0.7 * level)
    slides.write_slide(
        folder / f"{patient}.svs", slides.paint(labels, demo.MPP, random, high_grade=high_grade), demo.MPP
    )
    return f"{patient}.svs", ((np.argwhere(tumour)[:, ::-1] + 0.5) * slides.CELL_UM, high_grade[tumour])


def planted_core(level: float, random: np.random.Generator) -> imc.Core:
    """CD163 is raised in the left third, by `level`."""
    core = imc.simulate_core(0.5, size_px=224, markers=imc.FEW_MARKERS, seed=int(random.integers(2**31)))
    plane = core.image.pixels[imc.FEW_MARKERS.index("CD163"), :, :75]
    plane += random.poisson(3 * level, plane.shape)
    return core


def imc_mil(folder: Path, patient: str, level: float, random: np.random.Generator) -> tuple[str, Places]:
    imc.write_imc_image(planted_core(level, random).image, folder / f"{patient}.ome.tif")
    xy = np.mgrid[5:220:10, 5:220:10].reshape(2, -1).T
    return f"{patient}.ome.tif", (xy, xy[:, 0] < 75)


def write_study(kind: str, folder: Path, preset: str) -> tuple[pd.DataFrame, dict[str, Places]]:
    folder.mkdir(parents=True, exist_ok=True)
    random, rows, places = np.random.default_rng(1), [], {}
    table = cohorts.survival_table(level := random.random(PATIENTS), random)
    table.to_csv(folder / "clinical.csv", index=False)
    for patient, each in zip(table["patient"], level, strict=True):
        path, places[patient] = globals()[kind.replace("-", "_")](folder, patient, each, random)
        rows.append({"patient": patient, "modality": "imc" if kind == "imc-mil" else "he", "path": path})
    pd.DataFrame(rows).to_csv(folder / "images.csv", index=False)
    sections = f'[analysis]\nmax_featured = 0\n[models.m]\nkind = "{kind}"\nendpoint = "os"\npreset = "{preset}"\n'
    if kind == "univision":
        if not (folder / "models/tissue").exists():
            demo.train_tissue_model(folder)
        sections += 'encoder = "resnet18.a1_in1k"\npatches = 12\npatch_um = 256\n[he]\ntissue_model = "models/tissue"\n'
    if kind == "imc-mil":
        imc.write_cohort(folder, {})
        sections += 'horizon = 36\n[imc]\npanel = "imc/panel.csv"\n'
    cohorts.write_settings(folder, sections)
    return table.assign(level=level), places


def landing(path: Path, places: Places) -> float:
    """The chance that the overlay is higher at a planted point than at another that the model looked at."""
    overlay, (xy_um, planted) = read_overlay(path), places
    x, y = np.floor((xy_um - overlay.origin_um) / overlay.pixel_um).astype(int).T
    inside = (x >= 0) & (y >= 0) & (x < overlay.values.shape[1]) & (y < overlay.values.shape[0])
    return stats.auc(planted[inside], overlay.values[y[inside], x[inside]]).estimate


def recover(kind: str, folder: Path, preset: str = "quick") -> None:
    table, places = write_study(kind, folder, preset)
    print(*Study(folder).run().findings, sep="\n")
    results = folder / "results"
    ceiling = stats.concordance(table["months"], table["died"], table["level"]).estimate
    print(f"C-index of the planted level: {ceiling:.3f}")
    higher = table["patient"][table["level"] > 0.5]
    found = [landing(results / f"fitted/m/overlays/{patient}.tif", places[patient]) for patient in higher]
    print(f"AUC of the overlay for planted places, at levels over 0.5: {np.nanmean(found):.3f}")
    if kind == "imc-mil":
        print(
            pd.read_csv(results / "tables/model_variants.csv").nsmallest(2, "change")[
                ["variant", "change", "low", "high"]
            ]
        )


def _inputs(kind: str, ids: pd.Index, level: np.ndarray, noise: bool, random: np.random.Generator) -> Inputs:
    """With `noise`, they have nothing to do with `level`. The image networks get 500 noise values or far more."""
    level = random.permutation(level) if noise else level
    if kind == "macrovision":
        supply, made = "maps", [cohorts.as_tissue_map(cohorts.nests_map(random, each)[0]) for each in level]
    elif kind == "univision":
        supply, made = "bags", [cohorts.texture_bag(random, each / 2, 49, 500 if noise else 32)[0] for each in level]
    elif kind == "imc-mil":
        supply, made = "images", [planted_core(each, random).image for each in level]
    else:
        values = np.column_stack([level, random.normal(size=(len(ids), 499 if noise else 5))])
        return Inputs({"features": pd.DataFrame(values, ids).add_prefix("x")})
    images = {patient: [Image(patient, lambda each=each: each)] for patient, each in zip(ids, made, strict=True)}
    return Inputs(images={"maps": {}, supply: images})


def null_score(kind: str, noise: bool, seed: int) -> float:
    random = np.random.default_rng([seed, noise])
    table = cohorts.survival_table(level := random.random(100), random).set_index("patient")
    inputs = _inputs(kind, table.index, level, noise, random)
    table = table if noise else table.sample(frac=1, random_state=seed).set_axis(table.index)
    settings = settings_of({"kind": kind, "endpoint": "os", "inputs": list(inputs.tables)})
    outcome = Label(table["months"] < 30) if settings.yes_or_no else Survival(table["months"], table["died"] == 1)
    fitter, folds = Fitter({"m": inputs}), pd.Series(stratified_folds(outcome.event.to_numpy(), seed, 3), table.index)
    parts = fitter.cross_validate(ModelSpec("m", settings, outcome), folds)
    risk = pd.concat([trained.fitted.risk(fitter.supply, held) for _, trained, held in parts])[table.index]
    found = (
        stats.auc(outcome.event, risk)
        if settings.yes_or_no
        else stats.concordance(table["months"], outcome.event, risk)
    )
    return found.estimate


def chance(kind: str) -> None:
    for name, noise in (("shuffled", False), ("noise", True)):
        scores = np.array([null_score(kind, noise, seed) for seed in SEEDS])
        print(f"{kind:12} {name:9} {scores.mean():.3f} ± {scores.std(ddof=1) / len(scores) ** 0.5:.3f}", flush=True)


def waiting(kind: str) -> None:
    seconds, batches = {"waiting": 0.0, "working": 0.0}, training.map_ahead

    def watched(*arguments: object, **options: object) -> Iterator:
        began = time.perf_counter()
        for batch in batches(*arguments, **options):
            seconds["waiting"] += (ready := time.perf_counter()) - began
            yield batch
            seconds["working"] += (began := time.perf_counter()) - ready

    training.map_ahead = watched
    null_score(kind, False, 0)
    training.map_ahead = batches
    print(f"{kind:12} waits for {seconds['waiting'] / sum(seconds.values()):.1%} of {sum(seconds.values()):.0f} s")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    if job := {"chance": chance, "waiting": waiting}.get(sys.argv[1]):
        for kind in sys.argv[2:]:
            job(kind)
    else:
        recover(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
