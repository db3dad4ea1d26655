"""Risk models fitted to simulated patients, without a study."""

import numpy as np
import pandas as pd

from trigone.core.outcome import Label, Survival
from trigone.io.imc_image import ImcImage
from trigone.risk.folds import stratified_folds
from trigone.risk.model_settings import settings_of
from trigone.risk.models.inputs import Image
from trigone.risk.models.spec import ModelSpec
from trigone.simulate.cohorts import survival_table


def outcome_of(level, seed=0, log_hazard_per_sd=2.0):
    table = survival_table(np.asarray(level), np.random.default_rng(seed), log_hazard_per_sd).set_index("patient")
    return Survival(table["months"], table["died"] == 1)


def label_of(event):
    return Label(pd.Series(np.asarray(event), [f"P{i + 1:03d}" for i in range(len(event))]))


def folds_of(outcome, seed=0, count=5):
    return pd.Series(stratified_folds(outcome.event.to_numpy(), seed, count), outcome.event.index)


def recipe(outcome, kind, name="m", upstream=(), months=None, **settings):
    settings = settings_of({"kind": kind, "endpoint": "os", **settings})
    return ModelSpec(name, settings, outcome, months, dict(upstream), key=name)


def images_of(outcome, loaded):
    return {
        patient: [Image(patient, lambda each=each: each)]
        for patient, each in zip(outcome.event.index, loaded, strict=True)
    }


def out_of_fold(fitter, model, folds):
    parts = [trained.fitted.predict(fitter.supply, held) for _, trained, held in fitter.cross_validate(model, folds)]
    return pd.concat(parts).reindex(folds.index)


def imc_core(random, planted, side=168, channels=("DNA", "CK", "CD8", "CD14")):
    """Counts in which CD14 is raised in the left third of a `planted` core."""
    rates = np.full((len(channels), side, side), 1.0) * random.uniform(0.8, 1.25, (len(channels), 1, 1))
    rates[-1, :, : side // 3] *= 1 + 3 * planted
    return ImcImage(random.poisson(rates).astype(np.float32), tuple(channels), 1.0)
