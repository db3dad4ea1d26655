"""Outcomes of patients with high and low values of a biomarker."""

from trigone.report import views
from trigone.report.document import Document
from trigone.report.figures.forest import abbreviated
from trigone.report.figures.survival import survival_figure
from trigone.report.views import cohort_column, grouped, in_cohorts, labelled, shown_cohorts
from trigone.report.words import DASH, Row, interval, number, p_is, p_value, patients_and_events
from trigone.risk.endpoint import EndpointAnalysis

_BANDS = "Bands are pointwise 95% intervals, and ticks mark censoring."


def add_overall_curve(page: Document, endpoint: EndpointAnalysis) -> None:
    """All patients' curve, by cohort."""
    curves = {cohort: endpoint.curves[None][cohort]["all"] for cohort in shown_cohorts(endpoint)}
    if any(curve.n for curve in curves.values()):
        named = curves if len(curves) > 1 else {"All": next(iter(curves.values()))}
        figure = survival_figure({endpoint.name: named}, views.curve_axis(endpoint), {})
        page.figure(figure, f"{endpoint.name} survival", f"{views.curve_kind(endpoint)} of {endpoint.name}.", _BANDS)


def add_groups(page: Document, endpoint: EndpointAnalysis) -> None:
    page.section("High and low groups", "groups", level=3)
    groups = grouped(in_cohorts(endpoint, "groups"), "biomarker", endpoint.ranked)
    _table(page, endpoint, groups)
    for marker in endpoint.featured:
        if marker in endpoint.curves:
            _curves(page, endpoint, marker, groups[marker])


def _table(page: Document, endpoint: EndpointAnalysis, groups: dict[str, list[Row]]) -> None:
    ratio, adjusted = abbreviated(views.measure(endpoint)), bool(endpoint.cohorts[0].adjust)

    def cells(row: Row) -> list[str]:
        sizes = [patients_and_events(row, side) for side in ("low_group_", "high_group_")]
        sizes = sizes if row["threshold"] == row["threshold"] else [DASH] * 2
        first = [*cohort_column(endpoint, row["cohort"]), number(row["threshold"], 4), *sizes, _marked(row)]
        return [*first, p_value(row["p"]), p_value(row["fdr"]), *[_marked(row, "adjusted_")] * adjusted]

    labels = ["Biomarker", *cohort_column(endpoint)]
    header = [
        *labels,
        "High is ≥",
        "Low: n (events)",
        "High: n (events)",
        f"{ratio}, high against low (95% CI)",
        "p",
        "FDR",
    ]
    header += [f"Adjusted {ratio} (95% CI)"] * adjusted
    rows = [row for found in groups.values() for row in found]
    methods = " or ".join(dict.fromkeys(row["method"] for row in rows))
    tests = " or ".join(dict.fromkeys(row["test"] for row in rows if not row["optimistic"]))
    note = f"Cut-offs ({methods}) are the same in every cohort; the file has all their digits."
    note += f" p is from the {tests} test." * bool(tests)
    if any(row["optimistic"] for row in rows):
        note += " † Optimistic: these patients' outcomes chose the cut-off. That row's p is corrected for the search, but its ratios and intervals are not."
    page.table(
        f"High against low values for {endpoint.name}.",
        header,
        labelled(groups, cells),
        csv="groups",
        note=note,
        labels=len(labels),
    )


def _marked(row: Row, prefix: str = "") -> str:
    return interval(row, "ratio", prefix) + "†" * (row["optimistic"] and row[f"{prefix}ratio"] >= 0)


def _curves(page: Document, endpoint: EndpointAnalysis, marker: str, rows: list[Row]) -> None:
    rows = [row for row in rows if row["low_group_n"] + row["high_group_n"]]
    if not rows:
        return
    titles = {row["cohort"]: row["cohort"] if len(shown_cohorts(endpoint)) > 1 else marker for row in rows}
    curves = {
        title: {group.capitalize(): curve for group, curve in endpoint.curves[marker][cohort].items()}
        for cohort, title in titles.items()
    }
    figure = survival_figure(curves, views.curve_axis(endpoint), {titles[row["cohort"]]: _caption(row) for row in rows})
    title = f"{views.curve_kind(endpoint)} of {endpoint.name} by {marker}."
    note = f"High is ≥ {number(rows[0]['threshold'], 4)} ({rows[0]['method']}). HR is for high against low. {_BANDS}"
    if rows[0]["optimistic"]:
        note += " Where the cut-off was chosen, the curves lie further apart than they would in new patients."
    page.figure(figure, f"{endpoint.name} survival {marker}", title, note)


def _caption(row: Row) -> str:
    ratio = "not estimable" if row["note"] else interval(row, "ratio") + ", optimistic" * row["optimistic"]
    test = p_is(row["p"], "Corrected p" if row["optimistic"] else "Log-rank p") if row["p"] >= 0 else ""
    return f"HR {ratio}\n{test}".strip()
