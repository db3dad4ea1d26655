"""One endpoint's prediction model: its terms, performance, nomogram, calibration and net benefit."""

from trigone.core.text import listed
from trigone.render.document import Document
from trigone.render.formatting import (
    OUT_OF_FOLD_NOTE,
    Row,
    interval,
    number,
    p_value,
    patients_and_events,
    sentences,
    when,
)
from trigone.report import views
from trigone.report.figures.forest import MOST_LINES, Line, forest_figure
from trigone.report.figures.nomogram import HOW_TO_READ, nomogram_figure
from trigone.report.figures.scores import calibration_figure, decision_figure
from trigone.report.model_summary import flattered
from trigone.report.sections.discrimination import marked, scores_table, with_footnote
from trigone.report.views import cohort_column, grouped, in_cohorts, labelled, pick, shown_cohorts
from trigone.risk.endpoint import EndpointAnalysis
from trigone.risk.folds import FOLDS
from trigone.risk.performance import AS_MEASURED


def add_model(page: Document, endpoint: EndpointAnalysis) -> None:
    if not endpoint.model:
        return
    page.section("Prediction model", *when(not endpoint.model_note, "model"), level=3)
    if endpoint.model_note:
        page.text(f"The model “{endpoint.model}” is {endpoint.model_note}.")
        return
    terms = pick(endpoint.tables["terms"], model=endpoint.model)
    variables = grouped(terms, "variable")
    page.text(
        f"The model “{endpoint.model}” is a {'Cox' if endpoint.timed else 'logistic'} regression on",
        f"{listed(variables, 20)}, fitted to {terms[0]['n']:,} development patients",
        f"with {terms[0]['events']:,} events.",
        f"Its performance there is from {FOLDS}-fold cross-validation.",
        "Validation cohorts get the frozen model." if cohort_column(endpoint) else "It has no external validation.",
    )
    _forest(page, endpoint, variables)
    _terms(page, endpoint, variables)
    rows = [row for row in in_cohorts(endpoint, "performance") if row["basis"] != AS_MEASURED]
    note = sentences(OUT_OF_FOLD_NOTE, "The file also has Brier scores.")
    scores_table(page, endpoint, f"Performance of the models for {endpoint.name}.", "Model", rows, note)
    _added_value(page, endpoint)
    _nomogram(page, endpoint)
    _usefulness(page, endpoint)


def _forest(page: Document, endpoint: EndpointAnalysis, variables: dict[str, list[Row]]) -> None:
    if len(variables) < 2:
        return
    alone = {(r["variable"], r["contrast"]): r for r in pick(endpoint.tables["terms"], model="univariable")}
    lines = []
    for name, rows in variables.items():
        pairs = [(row["contrast"], [alone.get((name, row["contrast"])), row]) for row in rows]
        lines += [Line(name), *(Line(contrast, results, indented=True) for contrast, results in pairs)]
    title = f"{views.measure(endpoint).capitalize()}s of the model's variables for {endpoint.name}."
    note = sentences("Development cohort.", *when(len(lines) > MOST_LINES, "The table has the rest."))
    figure = forest_figure(lines, ["Univariable", "Multivariable"], endpoint.timed)
    page.figure(figure, f"{endpoint.name} multivariable", title, note)


def _terms(page: Document, endpoint: EndpointAnalysis, variables: dict[str, list[Row]]) -> None:
    def cells(row: Row) -> list[str]:
        check = when(endpoint.timed, p_value(row["proportional_p"]))
        return [row["contrast"], interval(row, "ratio"), p_value(row["p"]), number(row["coef"], 4), *check]

    columns = [f"{views.abbreviation(endpoint)} (95% CI)", "p", "Coefficient per unit"]
    columns += when(endpoint.timed, "Proportional hazards p")
    note = "" if endpoint.competing else "With this file's centres and tables/baseline.csv, these give anyone's risk."
    title, groups = f"The model for {endpoint.name}.", labelled(variables, cells)
    page.table(title, ["Variable", "Contrast"], columns, groups, csv="terms", note=note, open_rows=100)


def _added_value(page: Document, endpoint: EndpointAnalysis) -> None:
    if not (rows := in_cohorts(endpoint, "added_value")):
        return

    def cells(row: Row) -> list[str]:
        both = [interval(row, prefix=prefix, decimals=3) for prefix in ("clinical_", "combined_")]
        return [*cohort_column(endpoint, row["cohort"]), patients_and_events(row), *both, marked(row, "change")]

    labels = ["Biomarker", *cohort_column(endpoint)]
    columns = ["n (events)", f"Clinical {views.metric(endpoint)}", "With the biomarker", "Change (95% CI)"]
    note = sentences("Both models of a row use only the patients who have that biomarker.", *flattered(rows))
    title, groups = "What each featured biomarker adds to the clinical model.", grouped(rows, "biomarker")
    page.table(title, labels, columns, labelled(groups, cells), csv="added_value", note=with_footnote(note, rows))


def _nomogram(page: Document, endpoint: EndpointAnalysis) -> None:
    if "nomogram" not in endpoint.tables:
        page.text(f"There is no nomogram: {endpoint.nomogram_note}.", style="caution")
        return
    figure, name = nomogram_figure(endpoint.tables["nomogram"]), endpoint.name
    page.figure(figure, f"{name} nomogram", f"Nomogram for {name}.", HOW_TO_READ)


def _usefulness(page: Document, endpoint: EndpointAnalysis) -> None:
    name, cohorts = endpoint.name, shown_cohorts(endpoint)
    if rows := in_cohorts(endpoint, "calibration"):
        note = sentences("Patients are in thirds by predicted risk; bars are 95% intervals.", *_basis(rows))
        figure = calibration_figure(endpoint.tables["calibration"], cohorts)
        page.figure(figure, f"{name} calibration", f"Calibration of the model for {name}.", note)
    if rows := in_cohorts(endpoint, "decision_curves"):
        note = sentences("A model helps at thresholds where it lies above the other strategies.", *_basis(rows))
        figure = decision_figure(endpoint.tables["decision_curves"], cohorts)
        page.figure(figure, f"{name} decision curves", f"Decision curves for {name}{views.by_when(endpoint)}.", note)
    if not endpoint.horizons:
        reason = "Every horizon has too few events before it or patients after it, so no risk is predicted."
        page.text(reason, "Set horizons_months under [analysis].", style="caution")


def _basis(rows: list[Row]) -> list[str]:
    return when(rows[0]["basis"] != "validation", f"Predictions in the development cohort are {rows[0]['basis']}.")
