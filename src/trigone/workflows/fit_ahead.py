"""One fit of a cross-validation, kept for the model's step to find."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from trigone.core.progress import Progress
from trigone.risk.models.fitting import Fitter
from trigone.risk.models.recipe import ModelSpec
from trigone.risk.settings import AnalysisSettings
from trigone.workflows.model_inputs import load_inputs
from trigone.workflows.model_job import FITS, ModelInputs


def fit_fold(
    *,
    progress: Progress,
    spec: ModelSpec,
    given: Mapping[str, ModelInputs],
    folds: pd.Series,
    analysis: AnalysisSettings,
    seed: int,
    results: Path,
    device: str,
) -> None:
    supply = load_inputs(given, lambda: progress("Reading images", 1, -1))
    with threadpool_limits(1, "blas"):
        Fitter(supply, analysis, seed, device, progress, results / FITS).fit(spec, folds)
