"""How well biomarkers, and models, rank patients."""

from trigone.render.document import Document
from trigone.render.formatting import Row, interval, patients_and_events, sentences, when
from trigone.report import views
from trigone.report.figures.scores import auc_figure, roc_figure
from trigone.report.views import cohort_column, grouped, in_cohorts, labelled, shown_cohorts
from trigone.risk.endpoint import SELECTED, EndpointAnalysis
from trigone.risk.performance import AS_MEASURED

_CHOSEN = "‡ Optimistic: the same outcomes chose this biomarker, and cross-validation does not repeat that choice."


def add_discrimination(page: Document, endpoint: EndpointAnalysis) -> None:
    page.section("Discrimination", "discrimination", level=3)
    name, cohorts, rows = endpoint.name, shown_cohorts(endpoint), in_cohorts(endpoint, "performance", basis=AS_MEASURED)
    note = "Values are as measured, with nothing fitted: 0.5 is chance, and below it higher values go with lower risk."
    scores_table(page, endpoint, f"How well each biomarker ranks patients for {name}.", "Biomarker", rows, note)
    note = "The development outcomes chose whether high or low means risk. For low, the AUC is one minus the table's."
    if in_cohorts(endpoint, "roc"):
        title = f"ROC curves for {name}{views.by_when(endpoint)}."
        page.figure(roc_figure(endpoint.tables["roc"], cohorts), f"{name} roc", title, note)
    if in_cohorts(endpoint, "auc_over_time"):
        figure = auc_figure(endpoint.tables["auc_over_time"], cohorts)
        note = sentences(note, "The band is the first biomarker's pointwise 95% interval.")
        page.figure(figure, f"{name} auc over time", f"AUC over time for {name}.", note)


def scores_table(page: Document, endpoint: EndpointAnalysis, title: str, what: str, rows: list[Row], note: str) -> None:
    """Rows of `performance.csv` with their metrics side by side. `what` heads the models' column."""
    overall = [row for row in rows if row["metric"] != "brier" and not row["horizon"] > 0]
    timed = {(r["model"], r["cohort"], r["horizon"]): r for r in rows if r["metric"] == "auc" and r["horizon"] > 0}
    horizons = sorted({horizon for _, _, horizon in timed})

    def cells(row: Row) -> list[str]:
        results = [row, *(timed[row["model"], row["cohort"], horizon] for horizon in horizons)]
        return [*cohort_column(endpoint, row["cohort"]), patients_and_events(row), *map(marked, results)]

    columns = ["n (events)", f"{views.metric(endpoint)} (95% CI)", *(f"AUC at {h:g} months" for h in horizons)]
    groups, labels = labelled(grouped(overall, "model", endpoint.ranked), cells), [what, *cohort_column(endpoint)]
    page.table(title, labels, columns, groups, csv="performance", note=with_footnote(note, rows))


def marked(row: Row, name: str = "estimate") -> str:
    """A score with its interval, and a mark if it is optimistic."""
    return interval(row, name, decimals=3) + ("‡" if row["basis"] == SELECTED and row[name] >= -1 else "")


def with_footnote(note: str, rows: list[Row]) -> str:
    return sentences(note, *when(any(row["basis"] == SELECTED for row in rows), _CHOSEN))
