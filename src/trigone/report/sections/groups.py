"""Outcomes of patients with high and low values of a biomarker."""

import math

from trigone.render.document import Document
from trigone.render.formatting import DASH, Row, interval, number, p_is, p_value, patients_and_events, sentences, when
from trigone.report import views
from trigone.report.figures.survival import survival_figure
from trigone.report.views import cohort_column, grouped, in_cohorts, labelled, shown_cohorts
from trigone.risk.endpoint import EndpointAnalysis

BANDS = "Bands are pointwise 95% confidence intervals, and tick marks show censoring."
_OPTIMISTIC = (
    "† Optimistic: the cut-off was selected using the outcomes of these patients. In such a row, the p-value is "
    "corrected for the selection, but the ratios and confidence intervals are not."
)


def add_overall_curve(page: Document, endpoint: EndpointAnalysis) -> None:
    """The survival or cumulative-incidence curve of each whole cohort."""
    curves = {cohort: endpoint.curves[None][cohort]["all"] for cohort in shown_cohorts(endpoint)}
    if any(curve.n for curve in curves.values()):
        named = curves if len(curves) > 1 else {"All": next(iter(curves.values()))}
        figure = survival_figure({"All patients": named}, views.curve_axis(endpoint), {})
        page.figure(figure, f"{endpoint.name} survival", f"{views.curve_kind(endpoint)} of {endpoint.name}.", BANDS)


def add_groups(page: Document, endpoint: EndpointAnalysis) -> None:
    page.section("High and low groups", "groups", level=3)
    rows = in_cohorts(endpoint, "groups")
    groups = grouped(rows, "biomarker", endpoint.ranked)
    ratio = views.abbreviation(endpoint)
    adjust = endpoint.adjust

    def cells(row: Row) -> list[str]:
        threshold = row["threshold"]
        sizes = [DASH if math.isnan(threshold) else patients_and_events(row, f"{g}_group_") for g in ("low", "high")]
        results = [_marked(row), p_value(row["p"]), p_value(row["fdr"]), *when(adjust, _marked(row, "adjusted_"))]
        return [*cohort_column(endpoint, row["cohort"]), number(threshold, 4), *sizes, *results]

    columns = ["Cut-off (high ≥)", "Low: n (events)", "High: n (events)", f"{ratio} (95% CI)", "p", "FDR"]
    columns += when(adjust, f"Adjusted {ratio} (95% CI)")
    title = f"Association of high versus low biomarker values with {endpoint.name}."
    labels = ["Biomarker", *cohort_column(endpoint)]
    page.table(title, labels, columns, labelled(groups, cells), csv="groups", note=_note(rows))
    for marker in endpoint.featured:
        if marker in endpoint.curves:
            _curves(page, endpoint, marker, groups[marker])


def _note(rows: list[Row]) -> str:
    methods = " or ".join(dict.fromkeys(row["method"] for row in rows))
    tests = " or ".join(dict.fromkeys(row["test"] for row in rows if not row["optimistic"]))
    return sentences(
        f"Cut-offs ({methods}) are the same in every cohort; the CSV file gives them unrounded.",
        *when(tests, f"P-values are from the {tests} test."),
        *when(any(row["optimistic"] for row in rows), _OPTIMISTIC),
    )


def _marked(row: Row, prefix: str = "") -> str:
    return interval(row, "ratio", prefix) + ("†" if row["optimistic"] and row[f"{prefix}ratio"] >= 0 else "")


def _curves(page: Document, endpoint: EndpointAnalysis, marker: str, rows: list[Row]) -> None:
    rows = [row for row in rows if row["low_group_n"] + row["high_group_n"]]
    if not rows:
        return
    titled = {f"{marker}: {row['cohort']}" if cohort_column(endpoint) else marker: row for row in rows}
    curves = {title: endpoint.curves[marker][row["cohort"]] for title, row in titled.items()}
    figure = survival_figure(curves, views.curve_axis(endpoint), {t: caption(row) for t, row in titled.items()})
    note = sentences(
        f"The high group has values ≥ {number(rows[0]['threshold'], 4)} ({rows[0]['method']}).",
        "HR is the hazard ratio for high versus low.",
        BANDS,
        *when(rows[0]["optimistic"], "The difference is overestimated in the cohort where the cut-off was selected."),
    )
    title = f"{views.curve_kind(endpoint)} of {endpoint.name} by {marker}."
    page.figure(figure, f"{endpoint.name} survival {marker}", title, note)


def caption(row: Row) -> str:
    caveat = ", optimistic" if row["optimistic"] else ""
    ratio = "not estimable" if row["note"] else interval(row, "ratio") + caveat
    test = when(row["p"] >= 0, p_is(row["p"], "Corrected p" if row["optimistic"] else "Log-rank p"))
    return "\n".join([f"HR {ratio}", *test])
