"""One fit of a cross-validation, kept for the model's step to find."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from trigone.core.progress import Progress
from trigone.risk.models.fitting import Fitter
from trigone.risk.models.spec import ModelSpec
from trigone.risk.settings import AnalysisSettings
from trigone.study.models.steps.job import FITS, ModelInputs
from trigone.study.models.steps.load import load_inputs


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
    inputs = load_inputs(given, lambda: progress("Reading images", 1, -1))
    with threadpool_limits(1, "blas"):
        Fitter(inputs, analysis, seed, device, progress, results / FITS).fit(spec, folds)
