"""Fitting a model to a training part, with everything upstream of it, and cross-validating that whole procedure."""

import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash
from safetensors import safe_open
from safetensors.numpy import save

from trigone.core.errors import TooFewError
from trigone.core.outcome import Outcome
from trigone.core.progress import Progress, silent
from trigone.io.atomic import replacing
from trigone.risk.folds import FOLDS, splits, stratified_folds
from trigone.risk.models.applicability import TrainingRange
from trigone.risk.models.calibration import Calibration
from trigone.risk.models.fitted import Fitted, InputsByModel, usable, with_upstream
from trigone.risk.models.kind import Job, kind_of
from trigone.risk.models.spec import ModelSpec
from trigone.risk.models.target import Target
from trigone.risk.settings import AnalysisSettings

_RISKS = "training risks"  # among a kept fit's arrays


@dataclass(frozen=True)
class Trained:
    fitted: Fitted
    risks: pd.Series  # of the training patients: their `TrainingScores` scores on the scale of risks


@dataclass
class Fitter:
    """With `kept`, every fit is stored there, so that a killed run or a model downstream need not repeat it."""

    supply: InputsByModel
    analysis: AnalysisSettings = field(default_factory=AnalysisSettings)
    seed: int = 0
    device: str = "auto"
    progress: Progress = silent
    kept: Path | None = None

    def cross_validate(self, spec: ModelSpec, folds: pd.Series) -> Iterator[tuple[str, Trained, np.ndarray]]:
        """For each fold: its name, the model fitted without it, and its patients. `folds` is indexed by patient."""
        for fold, rest, held in splits(folds.to_numpy()):
            yield fold, self.fit(spec, folds[rest]), folds.index[held].to_numpy()

    def fit(self, spec: ModelSpec, folds: pd.Series) -> Trained:
        """Fit to the patients of `folds`, which are the inner folds. Nobody else's outcome is looked at."""
        part = xxhash.xxh3_64_intdigest(json.dumps([self.seed, list(folds.items())], default=str).encode())
        upstream = {name: self.fit(each, folds).fitted for name, each in spec.upstream.items()}
        path = self.kept and self.kept / spec.key / f"{part:016x}.safetensors"
        if path and path.exists():
            return self._read(spec, upstream, path)
        scratch = path and path.with_suffix("")
        trained = self._fit(spec, upstream, inner_folds(folds, spec.outcome, part), part % 2**31, scratch)
        if path and scratch:
            _write(trained, path)
            shutil.rmtree(scratch, ignore_errors=True)
        return trained

    def recalibrated(self, spec: ModelSpec, final: Trained, out_of_fold: pd.Series) -> Trained:
        """The final model, with its probabilities fitted to a cross-validation's risks, by patient.

        A network has only one inner fold to calibrate on, and an ensemble's inner scores chose its members.
        """
        target = Target.of(spec.outcome, final.risks.index, spec.horizon_months)
        risks, held_out = out_of_fold[target.ids].to_numpy(), np.ones(len(target.ids), bool)
        calibration = final.fitted.calibration.fitted_to(risks, held_out, target, self.analysis)
        return replace(final, fitted=replace(final.fitted, calibration=calibration))

    def _fit(
        self, spec: ModelSpec, upstream: Mapping[str, Fitted], folds: pd.Series, seed: int, scratch: Path | None
    ) -> Trained:
        settings = spec.settings
        risks = {name: self._cross_fitted(spec.upstream[name], folds) for name in settings.upstream}
        inputs = with_upstream(self.supply[spec.name], risks, upstream)
        target = Target.of(spec.outcome, folds.index, spec.horizon_months)
        target = target.where(usable(settings, inputs, target.ids))
        inner = pd.factorize(folds, sort=True)[0][folds.index.get_indexer(target.ids)]
        shortages = [
            target.shortage(self.analysis.min_events),
            *(target.where(r).shortage(1) for _, r, _ in splits(inner)),
        ]
        if shortage := next(filter(None, shortages), ""):
            raise TooFewError(f"{shortage} to train {spec.name} on")
        if scratch:
            scratch.mkdir(parents=True, exist_ok=True)
        model, reference = kind_of(settings).fit(
            settings, inputs, target, Job(inner, seed, self.device, self.progress, scratch)
        )
        calibration, typical = (
            Calibration.of(reference, target, self.analysis),
            TrainingRange.of(model.profile(inputs, target.ids)),
        )
        fitted = Fitted(spec.name, model, calibration, typical, upstream)
        return Trained(fitted, pd.Series(calibration.risk(reference.score), target.ids))

    def _cross_fitted(self, spec: ModelSpec, folds: pd.Series) -> pd.Series:
        """Each patient's risk from a fit to the others of this training part, and to nobody outside it."""
        return pd.concat([each.fitted.risk(self.supply, held) for _, each, held in self.cross_validate(spec, folds)])

    def _read(self, spec: ModelSpec, upstream: Mapping[str, Fitted], path: Path) -> Trained:
        with safe_open(path, "numpy") as file:
            record, names = json.loads(file.metadata()["record"]), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        risks = pd.Series(arrays.pop(_RISKS), np.array(record["patients"], object))
        return Trained(Fitted.restored(spec.name, spec.settings, record, arrays, upstream, self.device), risks)


def _write(trained: Trained, path: Path) -> None:
    record, arrays = trained.fitted.record(), trained.fitted.model.arrays
    metadata = {"record": json.dumps(record | {"patients": trained.risks.index.tolist()})}
    with replacing(path) as draft:
        draft.write_bytes(save(contiguous({**arrays, _RISKS: trained.risks.to_numpy()}), metadata))


def contiguous(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """safetensors stores an array's memory as it lies."""
    return {name: np.asarray(values, order="C") for name, values in arrays.items()}


def inner_folds(folds: pd.Series, outcome: Outcome, seed: int) -> pd.Series:
    """The other outer folds serve as inner ones, so that nested fits are shared. Too few or many are redrawn."""
    if 3 <= folds.nunique() <= 2 * FOLDS:
        return folds
    status = outcome.event.astype(float).reindex(folds.index).fillna(-1).to_numpy()
    return pd.Series(stratified_folds(status, seed), folds.index)
