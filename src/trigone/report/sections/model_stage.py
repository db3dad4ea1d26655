"""A risk model beside the stage."""

from trigone.core.text import counted, listed
from trigone.render.document import Document
from trigone.render.formatting import (
    DASH,
    OUT_OF_FOLD_NOTE,
    Row,
    interval,
    p_value,
    patients_and_events,
    sentences,
    when,
)
from trigone.report import views
from trigone.report.figures.scores import roc_figure
from trigone.report.figures.survival import survival_figure
from trigone.report.model_summary import CALLS, main_metric, weighting
from trigone.report.sections.groups import BANDS, caption
from trigone.report.views import grouped, in_cohorts, pick
from trigone.risk.models.assessment import ModelAnalysis
from trigone.risk.models.staging import ORDINAL, SPLIT
from trigone.risk.stage_order import Stage


def add_stage(page: Document, model: ModelAnalysis) -> None:
    if model.stage_note:
        page.section("Against stage", level=3)
        page.text(f"There is no comparison: {model.stage_note}.", style="note")
    if not (model.stage and (rows := in_cohorts(model, "stage"))):
        return
    page.section("Against stage", level=3)
    page.text(*_described(model, model.stage))
    _table(page, model, rows)
    name, cohorts = model.model, list(grouped(rows, "cohort"))
    if in_cohorts(model, "stage_roc"):
        figure = roc_figure(model.tables["stage_roc"].rename(columns={"scored": "biomarker"}), cohorts)
        page.figure(figure, f"{name} stage roc", f"ROC curves of “{name}” and of stage{views.by_when(model)}.")
    if model.timed and (groups := in_cohorts(model, "stage_groups", scored=SPLIT)):
        curves = {row["cohort"]: model.curves[SPLIT][row["cohort"]] for row in groups}
        notes = {row["cohort"]: caption({**row, "optimistic": False}) for row in groups}
        title = f"{views.curve_kind(model)} of {model.name} by low and high stage."
        page.figure(survival_figure(curves, views.curve_axis(model), notes), f"{name} stage groups", title, BANDS)


def _described(model: ModelAnalysis, stage: Stage) -> list[str]:
    splits, test = pick(model.tables.get("stage_splits")), "log-rank" if model.timed else "chi-squared"
    folds = listed(f"“{row['high_from']}” in {counted(row['folds'], 'fold')}" for row in splits if row["folds"])
    return [
        f"The variable “{stage.name}” was ranked as {' < '.join(stage.levels)}.",
        f"It follows edition {stage.edition} of the AJCC's manual."
        if stage.edition
        else "Its AJCC edition is not recorded (set ajcc): node-positive disease is IV in the 7th and III in the 8th.",
        *when(folds, f"Split by the {test} test in each fold's training patients, high risk began at {folds}."),
        *(f"In all development patients it begins at “{row['high_from']}”." for row in splits if row["final"]),
    ]


def _table(page: Document, model: ModelAnalysis, rows: list[Row]) -> None:
    names = [name for name in (model.model, SPLIT, ORDINAL) if name in grouped(rows, "scored")]
    groups = []
    for cohort, found in grouped(rows, "cohort").items():
        cells = {"n (events)": {row["scored"]: patients_and_events(row) for row in found}}
        cells[main_metric(model)] = {row["scored"]: interval(row, decimals=3) for row in found}
        cells["The model's lead"] = {row["scored"]: interval(row, prefix="lead_", decimals=3) for row in found[1:]}
        for row in in_cohorts(model, "stage_calls", cohort=cohort):
            cells.setdefault(CALLS[row["metric"]], {})[row["scored"]] = interval(row)
        for row in in_cohorts(model, "stage_groups", cohort=cohort):
            cells.setdefault(f"{views.abbreviation(model)}, high against low", {})[row["scored"]] = interval(
                row, "ratio"
            )
            cells.setdefault("p", {})[row["scored"]] = p_value(row["p"])
        lines = [[label, *(each.get(name, DASH) for name in names)] for label, each in cells.items()]
        groups.append([[*views.cohort_column(model, "" if i else cohort), *line] for i, line in enumerate(lines)])
    note = sentences(
        "All columns have the same folds, and only the patients whose stage is known. Intervals are 95%.",
        *when(len(model.cohorts[0].ids), OUT_OF_FOLD_NOTE),
        *weighting(model),
        "tables/model_stage_calls.csv and model_stage_groups.csv have the lower rows.",
    )
    labels, columns = [*views.cohort_column(model), "Measure"], [f"“{model.model}”", *map(str.capitalize, names[1:])]
    page.table(f"“{model.model}” against stage.", labels, columns, groups, csv="model_stage", note=note, open_rows=40)
