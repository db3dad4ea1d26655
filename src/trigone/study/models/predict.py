"""`trigone predict`: a frozen model on the patients of a study."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from trigone import __version__
from trigone.cohort.cohort import Cohort
from trigone.core.errors import InputError, ModelError, raise_if_problems
from trigone.core.layout import (
    EXCLUSIONS,
    IMAGES,
    PREDICTED,
    RESULTS,
    SET_ASIDE,
    SETTINGS,
    fitted_folder,
    frozen_folder,
)
from trigone.core.outcome import Survival
from trigone.core.progress import Progress
from trigone.core.text import quoted
from trigone.io.header import find_column
from trigone.io.table import write_table
from trigone.modality.exclusions import exclusions_table
from trigone.modality.frozen import FrozenMethod
from trigone.modality.registry import MODALITIES, label_of
from trigone.nn.folder import CONFIG, WEIGHTS
from trigone.pipeline.executors.choose import ExecutorConfig
from trigone.pipeline.runner import Runner, running_in
from trigone.pipeline.step import Step
from trigone.risk.model_settings import CLINICAL, FEATURES
from trigone.risk.models.frozen import MEASURING, FrozenConfig, read_config
from trigone.study.biomarker_table import StudyMeasurements, measure_all, study_description, unscored
from trigone.study.models.inputs import adjacent_files, cohort_digest, input_files, input_tables
from trigone.study.models.steps.job import PREDICTIONS, ModelInputs, read_predictions
from trigone.study.plan import NewPatients, Plan
from trigone.study.results_folder import tidy_after_prediction
from trigone.study.settings import StudySettings, read_settings


@dataclass(frozen=True)
class PredictionResult:
    """A frozen model's predictions. `folder` has a page for each patient, and `report.html`."""

    folder: Path
    predictions: pd.DataFrame
    findings: tuple[str, ...]
    failed: dict[str, str]  # the reason, by image
    notes: tuple[str, ...]


def predict(
    folder: Path, model: Path, device: str, scheduler: str | None, timeout_s: float, progress: Progress
) -> PredictionResult:
    config = read_config(model)
    if absent := config.measuring.keys() - MODALITIES.keys():
        raise ModelError(f"The model needs the modality {quoted(sorted(absent))}. Install the package that adds it.")
    if not any((folder / name).is_file() for name in (IMAGES, SETTINGS)):
        raise InputError(f"{folder} has no {IMAGES}. List its images there, in the columns patient, modality and path.")
    own = read_settings(folder) if (folder / SETTINGS).exists() else StudySettings()
    out = folder / RESULTS / PREDICTED / Path(config.name).name
    frozen = {name: FrozenMethod(record, model / MEASURING / name) for name, record in config.measuring.items()}
    executor, writes = ExecutorConfig(scheduler, own.cluster), ["images", PREDICTED]
    with running_in(folder / RESULTS, timeout_s, progress, executor, writes=writes, store=folder / SET_ASIDE) as runner:
        plan = Plan(folder, new=NewPatients(_settings_for(config, own), frozen, out))
        raise_if_problems(plan.problems)
        measurements = measure_all(plan, runner, device)
        cohort, notes = _validation_cohort(plan, config)
        given = _model_inputs(plan, measurements, config, runner)
        arguments = {
            "model": model,
            "given": given,
            "cohort": cohort,
            "biomarkers": measurements.biomarkers.loc[cohort.membership.index],
            "images": measurements.images,
            "analysis": plan.settings.analysis,
            "about": replace(
                study_description(plan, measurements), simulated=plan.settings.simulated or config.simulated
            ),
            "results": plan.results,
        }
        files = {"model": [model / CONFIG, model / WEIGHTS], "landmarks": adjacent_files(given[config.name])}
        step = Step(
            "predict",
            __version__,
            "trigone.study.models.steps.predict:predict",
            out,
            files,
            arguments,
            {"device": device},
        )
        findings = tuple(runner.run_one(step).summary["findings"])
        table = read_predictions(out / PREDICTIONS)
        lost = unscored(cohort, config.name, table)
        write_table(exclusions_table([*measurements.exclusions, *lost]), out / EXCLUSIONS)
        tidy_after_prediction(plan, runner, out)
        notes += runner.output.aside.notes()
    if lost:
        notes.append(f"{quoted(row.patient for row in lost)} had none of the model's inputs, so got no prediction.")
    return PredictionResult(out, table, findings, measurements.failed, (*plan.notes, *measurements.notes, *notes))


def _settings_for(config: FrozenConfig, own: StudySettings) -> StudySettings:
    """The study's settings with the model's in place of its own models, and the clinical variables that it takes."""
    clinical = own.clinical
    if config.variables and not clinical:
        raise InputError(f"The model takes {quoted(config.variables)} from a clinical table. Name one in {SETTINGS}.")
    if clinical:
        inherited = {name: each for name, each in config.variables.items() if not find_column(clinical.columns, name)}
        update = {"columns": inherited | clinical.columns, "describe": (*clinical.describe, *config.variables)}
        clinical = clinical.model_copy(update=update | {"tnm": clinical.tnm or config.tnm})
    return own.model_copy(
        update={
            "clinical": clinical,
            "endpoints": {name: each for name, each in own.endpoints.items() if name == config.endpoint},
            "models": {name: part.settings for name, part in config.parts.items()},
            "analysis": own.analysis.model_copy(update={"featured": (), "cutoffs": {}}),
            "rna": None,
        }
    )


def _validation_cohort(plan: Plan, config: FrozenConfig) -> tuple[Cohort, list[str]]:
    """The cohort to validate on. Patients on whom the model is known to have been trained lose their outcome."""
    cohort, notes = plan.cohort, []
    member, outcome = cohort.membership, cohort.outcomes.get(config.endpoint)
    if outcome is not None and isinstance(outcome, Survival) != config.timed:
        kind = "a time to event" if config.timed else "binary (yes/no)"
        raise InputError(f"The model's endpoint {config.endpoint} is {kind}, and [endpoints.{config.endpoint}] is not.")
    if outcome is None and plan.settings.clinical:
        notes.append(f"The study has no [endpoints.{config.endpoint}], so the model was not validated.")
    renamed = member.mask(member.isin(["development", "all"]), "external")
    trained = member.index[member.index.isin(_training_patients(plan, config))]
    renamed[trained] = "training"
    outcomes = {} if outcome is None else {config.endpoint: outcome}
    if len(trained) and outcome is not None:
        notes.append(
            f"The model was trained on {len(trained):,} of these patients, who are excluded from its validation."
        )
        kept = {name: None if v is None else v.drop(trained, errors="ignore") for name, v in vars(outcome).items()}
        outcomes[config.endpoint] = type(outcome)(**kept)
    return replace(cohort, membership=renamed, development="training", outcomes=outcomes), notes


def _training_patients(plan: Plan, config: FrozenConfig) -> set[str]:
    """The patients known to have trained the model: its whole development cohort, or those of its own study."""
    if config.endpoint in plan.cohort.outcomes and cohort_digest(plan.cohort, config.endpoint) == config.cohort:
        return set(plan.cohort.development_patients)
    made_here, table = frozen_folder(plan.results, config.name), fitted_folder(plan.results, config.name) / PREDICTIONS
    if not (table.exists() and (made_here / CONFIG).exists() and read_config(made_here).cohort == config.cohort):
        return set()
    return set(read_predictions(table).dropna(subset="fold")["patient"])


def _model_inputs(
    plan: Plan, measurements: StudyMeasurements, config: FrozenConfig, runner: Runner
) -> dict[str, ModelInputs]:
    spelled = {find_column(plan.cohort.clinical.columns, name) or name: name for name in config.variables}
    tables = input_tables(plan, measurements, list(spelled))
    tables[CLINICAL] = tables[CLINICAL].rename(columns=spelled)
    given, problems = {}, []
    for name, part in config.parts.items():
        for source, columns in part.columns.items():
            present = source in measurements.measured or source in (FEATURES, CLINICAL)
            if present and (absent := [column for column in columns if column not in tables[source]]):
                where = "[features]" if source == FEATURES else f"The measuring of {label_of(source)}"
                problems.append(f"{where} does not give {quoted(absent)}, which the model takes.")
        empty = pd.DataFrame(index=plan.cohort.membership.index)
        own = {source: tables.get(source, empty).reindex(columns=columns) for source, columns in part.columns.items()}
        given[name] = ModelInputs(own, input_files(plan, measurements, part.settings, runner.digests))
    raise_if_problems(dict.fromkeys(problems))
    return given
