"""Where a study keeps its files. `docs/files.md` describes each."""

from pathlib import Path

SETTINGS, IMAGES, RESULTS, EDITS = "study.toml", "images.csv", "results", "edits"
RUNS, COHORT = "runs", "cohort"  # under the results
OVERVIEW, CELLS = "overview.png", "cells.h5ad"  # in an image's folder


def image_folder(results: Path, image: str) -> Path:
    return results / "images" / image


def fitted_folder(results: Path, model: str) -> Path:
    """A risk model's predictions and explanations, which name patients."""
    return results / "fitted" / model


def frozen_folder(results: Path, model: str) -> Path:
    """A frozen risk model, which names no patient."""
    return results / "models" / model
