"""Biomarkers as continuous values against one endpoint."""

from collections.abc import Iterator

from trigone.core.text import counted, listed
from trigone.render.document import Document
from trigone.render.formatting import Row, interval, p_value, patients_and_events, sentences, when
from trigone.report import views
from trigone.report.figures.forest import Line, forest_figure
from trigone.report.views import cohort_column, grouped, in_cohorts, labelled, pick, shown_cohorts
from trigone.risk.endpoint import EndpointAnalysis

_FOREST_LINES = 32
Effects = dict[tuple[str, str, str], Row]  # by biomarker, cohort and model


def add_effects(page: Document, endpoint: EndpointAnalysis) -> None:
    rows = {(r["biomarker"], r["cohort"], r["model"]): r for r in in_cohorts(endpoint, "associations")}
    adjusted = when(any(model == "adjusted" for _, _, model in rows), "adjusted")
    page.section("Continuous effects", "univariable", *adjusted, level=3)
    _forest(page, endpoint, rows, ["unadjusted", *adjusted])
    _table(page, endpoint, rows, ["unadjusted", *adjusted])
    page.text(*_cautions(endpoint), style="caution")


def _forest(page: Document, endpoint: EndpointAnalysis, rows: Effects, models: list[str]) -> None:
    cohorts, lines = shown_cohorts(endpoint, 4), []
    estimable = [name for name in endpoint.ranked if not rows[name, cohorts[0], "unadjusted"]["note"]]
    markers = estimable[: _FOREST_LINES // (len(cohorts) + 1)]
    for marker in markers:
        results = [[rows.get((marker, cohort, model)) for model in models] for cohort in cohorts]
        by_cohort = [Line(cohort, results[i], i, indented=True) for i, cohort in enumerate(cohorts)]
        lines += [Line(marker), *by_cohort] if len(cohorts) > 1 else [Line(marker, results[0])]
    if lines:
        figure = forest_figure(lines, [m.capitalize() for m in models], endpoint.timed, details=len(models) == 1)
        which = "each biomarker" if markers == estimable else f"the {len(markers)} strongest of {len(estimable)}"
        title = f"{views.measure(endpoint).capitalize()}s for {endpoint.name}: {which}."
        note = sentences(*_definitions(endpoint, markers), "Nothing here is corrected for multiple testing.")
        page.figure(figure, f"{endpoint.name} forest", title, note)


def _table(page: Document, endpoint: EndpointAnalysis, rows: Effects, models: list[str]) -> None:
    def cells(row: Row) -> list[str]:
        found = [rows.get((row["biomarker"], row["cohort"], model)) for model in models]
        return [*cohort_column(endpoint, row["cohort"]), *(cell for each in found for cell in _effect(each))]

    ratio, labels = views.abbreviation(endpoint), ["Biomarker", *cohort_column(endpoint)]
    columns = [c for model in models for c in ("n (events)", f"{model.capitalize()} {ratio} (95% CI)", "p", "FDR")]
    groups = grouped((row for row in rows.values() if row["model"] == "unadjusted"), "biomarker", endpoint.ranked)
    note = sentences(
        f"{ratio}, {views.measure(endpoint)}.",
        *_definitions(endpoint, endpoint.ranked),
        "FDR, p corrected over all biomarkers in that cohort and model. The strongest evidence comes first.",
    )
    title = f"Each biomarker against {endpoint.name}."
    page.table(title, labels, columns, labelled(groups, cells), csv="associations", note=note)


def _effect(row: Row | None) -> list[str]:
    if row is None:
        return [""] * 4
    return [patients_and_events(row), interval(row, "ratio"), p_value(row["p"]), p_value(row["fdr"])]


def _definitions(endpoint: EndpointAnalysis, markers: list[str]) -> Iterator[str]:
    """Of the ratios of `markers`."""
    table = endpoint.tables["associations"]
    rows = pick(table[table["biomarker"].isin(markers) & (table["note"] == "")].drop_duplicates("biomarker"))
    others = [f"{row['biomarker']} ({row['contrast']})" for row in rows if row["contrast"] != "per SD"]
    exceptions = f", except for {listed(others, 5)}" if others else ""
    yield f"Ratios are per standard deviation of the development cohort{exceptions}."
    development, away = endpoint.cohorts[0].adjust, endpoint.cohorts[-1].adjust
    yield from when(development, f"Adjusted for {listed(development, 20)}.")
    yield from when(development != away, f"Validation cohorts are adjusted for {listed(away, 20) or 'nothing'}.")


def _cautions(endpoint: EndpointAnalysis) -> Iterator[str]:
    development = pick(endpoint.tables["associations"], cohort=endpoint.cohorts[0].cohort)
    adjusted = [row for row in in_cohorts(endpoint, "associations") if row["model"] == "adjusted"]
    worst = [max(rows, key=lambda row: row["lost"]) for rows in grouped(adjusted, "cohort").values()]
    if lost := [
        f"{counted(row['lost'], 'patient')} ({counted(row['events_lost'], 'event')}) in “{row['cohort']}”"
        for row in worst
        if row["lost"]
    ]:
        yield f"Missing covariates cost an adjusted model up to {listed(lost)}; see tables/missing_covariates.csv."
    rarer = [(r["events"] if endpoint.timed else min(r["events"], r["n"] - r["events"]), r) for r in adjusted]
    if thin := [(events, row["terms"]) for events, row in rarer if not row["note"] and events < 10 * row["terms"]]:
        events, terms = min(thin)
        what = "events" if endpoint.timed else "patients with the rarer outcome"
        yield f"Adjusted models have as few as {events} {what} for {terms} terms."
        yield "Under ten a term, estimates can be exaggerated."
    if skewed := [
        r["biomarker"] for r in development if r["model"] == "unadjusted" and r["farthest_sd"] > views.EXTREME_SD
    ]:
        yield f"A few patients can drive the ratio of {listed(skewed)}: in development, a value lies over"
        yield f"{views.EXTREME_SD} standard deviations out. The groups and the C-index use ranks, and are not affected."
    if drifting := [r["biomarker"] for r in development if r["model"] == "unadjusted" and r["proportional_p"] < 0.05]:
        yield f"In development, hazards may not be proportional (uncorrected p < 0.05) for {listed(drifting)}."
        yield "Such a ratio is an average over follow-up."
