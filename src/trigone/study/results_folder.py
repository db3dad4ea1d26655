"""Keeping a study's `results/` free of the user's files, and of results that no longer belong to the study."""

from pathlib import Path

from trigone.core.errors import InputError
from trigone.core.layout import COHORT, EXCLUSIONS, EXPORT, PREDICTED, RESULTS, SET_ASIDE, STUDY_OUTPUTS, image_folder
from trigone.io.table import read_text_table
from trigone.pipeline.manifest import recorded_outputs
from trigone.pipeline.output_folder import OutputFolder, has_trigones_exclusions
from trigone.pipeline.runner import Runner
from trigone.study.models.steps.job import PREDICTIONS
from trigone.study.plan import Plan
from trigone.study.settings import StudySettings

_EXPORTS = ("qupath", "spatialdata", "steinbock")


def run_outputs(settings: StudySettings) -> list[str]:
    """What a run writes at the top of `results/`."""
    return [*STUDY_OUTPUTS, PREDICTIONS] if settings.models else list(STUDY_OUTPUTS)


def results_problems(plan: Plan) -> list[str]:
    """For `check`: a message if a run would have to replace the user's own files."""
    return OutputFolder(plan.folder / RESULTS, plan.folder / SET_ASIDE).problems(run_outputs(plan.settings))


def remove_unlisted_exclusions(out: Path) -> None:
    """Releases before 0.5 left a prediction's `exclusions.csv` out of its manifest, so it would pass for the user's."""
    if out / EXCLUSIONS not in recorded_outputs(out, "predict") and has_trigones_exclusions(out):
        (out / EXCLUSIONS).unlink()


def tidy_after_run(plan: Plan, runner: Runner) -> None:
    """Set aside every result that the run neither made nor found up to date."""
    results = plan.results
    moved = runner.set_aside_unused(results)
    for folder in [*_image_folders(results), results / COHORT, *results.glob("rna/*/"), results / "rna"]:
        runner.set_aside_unused(folder)
    removed_models = {step.removeprefix("model ") for step in moved}
    for folder in list(results.glob(f"{PREDICTED}/*/")):
        if folder.name in removed_models:
            _set_aside_prediction(folder, runner)
    _set_aside_former_patients(plan, runner)


def tidy_after_prediction(plan: Plan, runner: Runner, out: Path) -> None:
    """Set aside what `predict` did not use in `out`, and the results of images that have left the study.

    A prediction needs only some of a study's steps, so the results of the others stay.
    """
    for folder in _image_folders(out):
        runner.set_aside_unused(folder)
    for folder in _image_folders(plan.results):
        if folder.name not in plan.included_images:
            runner.set_aside_unused(folder)
    _set_aside_former_patients(plan, runner, but=out)


def _image_folders(results: Path) -> list[Path]:
    return list(image_folder(results, "").glob("*/"))


def _set_aside_prediction(folder: Path, runner: Runner) -> None:
    remove_unlisted_exclusions(folder)
    for each in [*_image_folders(folder), folder]:
        runner.set_aside_unused(each)


def _set_aside_former_patients(plan: Plan, runner: Runner, but: Path | None = None) -> None:
    """Set aside the predictions and exports that have a patient who is no longer in the study."""
    patients = {*plan.cohort.membership.index, *plan.included_images.values()}
    for table in list(plan.results.glob(f"{PREDICTED}/*/{PREDICTIONS}")):
        if table.parent != but and _patients_in(table) - patients:
            _set_aside_prediction(table.parent, runner)
    for name in _EXPORTS:
        table = plan.results / EXPORT / name / "images.csv"
        if table.exists() and _patients_in(table) - patients:
            runner.output.aside.keep_unused([table.parent])


def _patients_in(table: Path) -> set[str]:
    try:
        cells = read_text_table(table, missing=False)
    except InputError:  # a damaged table names nobody, and must not stop the run
        return set()
    return set(cells["patient"].dropna()) if "patient" in cells else set()
