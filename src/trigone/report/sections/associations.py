"""Biomarkers as continuous values against one endpoint: overall and by subgroup."""

from collections.abc import Iterator

from trigone.report import views
from trigone.report.document import Document
from trigone.report.figures.forest import Line, abbreviated, forest_figure
from trigone.report.views import cohort_column, grouped, in_cohorts, labelled, pick, shown_cohorts
from trigone.report.words import Row, counted, interval, listed, p_is, p_value, patients_and_events
from trigone.risk.endpoint import EndpointAnalysis

_FOREST_LINES = 32


def add_effects(page: Document, endpoint: EndpointAnalysis) -> None:
    adjust = endpoint.cohorts[0].adjust
    page.section("Continuous effects", "univariable", *["adjusted"] * bool(adjust), level=3)
    rows = {(r["biomarker"], r["cohort"], r["model"]): r for r in in_cohorts(endpoint, "associations")}
    models = ["unadjusted", *["adjusted"] * any(model == "adjusted" for _, _, model in rows)]
    for caution in _cautions(endpoint):
        page.text(caution, style="caution")
    _forest(page, endpoint, rows, models)

    def cells(row: Row) -> list[str]:
        found = [rows.get((row["biomarker"], row["cohort"], model)) for model in models]
        return [*cohort_column(endpoint, row["cohort"]), *(cell for each in found for cell in _effect(each))]

    ratio, header = abbreviated(views.measure(endpoint)), ["Biomarker", *cohort_column(endpoint)]
    labels = len(header)
    for model in models:
        header += ["n (events)", f"{model.capitalize()} {ratio} (95% CI)", "p", "FDR"]
    groups = grouped((row for row in rows.values() if row["model"] == "unadjusted"), "biomarker", endpoint.ranked)
    note = f"{ratio}, {views.measure(endpoint)}. {_scale_note(endpoint)} {_adjustment(endpoint)}"
    note += " FDR, p adjusted over all biomarkers in that cohort and column. Biomarkers are in order of evidence."
    title = f"Each biomarker against {endpoint.name}."
    page.table(title, header, labelled(groups, cells), csv="associations", note=note, labels=labels)


def _effect(row: Row | None) -> list[str]:
    if row is None:
        return [""] * 4
    return [patients_and_events(row), interval(row, "ratio"), p_value(row["p"]), p_value(row["fdr"])]


def _scale_note(endpoint: EndpointAnalysis) -> str:
    table = endpoint.tables["associations"].drop_duplicates("biomarker")
    others = [f"{row['biomarker']} ({row['contrast']})" for row in pick(table) if row["contrast"] != "per SD"]
    return f"Ratios are per standard deviation (SD) of the development cohort{', except for ' * bool(others)}{listed(others, 5)}."


def _adjustment(endpoint: EndpointAnalysis) -> str:
    home, away = endpoint.cohorts[0].adjust, endpoint.cohorts[-1].adjust
    return (
        f"Adjusted for {listed(home, 20)}{f'; in validation, for {listed(away, 20) or None}' * (home != away)}.".replace(
            "for None.", "for nothing."
        )
        if home
        else ""
    )


def _cautions(endpoint: EndpointAnalysis) -> Iterator[str]:
    home = pick(endpoint.tables["associations"], cohort=endpoint.cohorts[0].cohort)
    adjusted = [row for row in home if row["model"] == "adjusted"]
    if (worst := max(adjusted, key=lambda row: row["lost"], default=None)) and worst["lost"]:
        yield (
            f"Missing covariates remove up to {counted(worst['lost'], 'patient')} ({counted(worst['events_lost'], 'event')}) "
            "from an adjusted model in the development cohort; tables/missing_covariates.csv names them."
        )
    rarer = [(r["events"] if endpoint.timed else min(r["events"], r["n"] - r["events"]), r) for r in adjusted]
    if thin := [(events, row["terms"]) for events, row in rarer if not row["note"] and events < 10 * row["terms"]]:
        yield f"Adjusted models have as few as {counted(min(thin)[0], 'event')} for {min(thin)[1]} terms. Under ten a term, estimates can be exaggerated."
    if drifting := [r["biomarker"] for r in home if r["model"] == "unadjusted" and r["proportional_p"] < 0.05]:
        yield f"Hazards may not be proportional (p < 0.05) for {listed(drifting)}. Such a ratio is an average over follow-up."


def _forest(page: Document, endpoint: EndpointAnalysis, rows: dict[tuple, Row], models: list[str]) -> None:
    cohorts, lines = shown_cohorts(endpoint, 4), []
    estimable = [name for name in endpoint.ranked if not rows[name, cohorts[0], "unadjusted"]["note"]]
    markers = estimable[: min(_FOREST_LINES // (len(cohorts) + (len(cohorts) > 1)), 20)]
    for marker in markers:
        results = [[rows.get((marker, cohort, model)) for model in models] for cohort in cohorts]
        by_cohort = [Line(cohort, results[i], i, indented=True) for i, cohort in enumerate(cohorts)]
        lines += [Line(marker), *by_cohort] if len(cohorts) > 1 else [Line(marker, results[0])]
    if lines:
        figure = forest_figure(lines, [model.capitalize() for model in models], views.axis_measure(endpoint))
        which = (
            "each biomarker" if markers == estimable else f"the {len(markers)} strongest of {len(estimable)} biomarkers"
        )
        title = f"{views.measure(endpoint).capitalize()}s of {which} for {endpoint.name}."
        note = f"{_scale_note(endpoint)} {_adjustment(endpoint)} p is not corrected for multiple testing."
        page.figure(figure, f"{endpoint.name} forest", title, note)


def add_subgroups(page: Document, endpoint: EndpointAnalysis) -> None:
    rows = [row for marker in endpoint.featured for row in in_cohorts(endpoint, "subgroups", biomarker=marker)]
    if not rows:
        return
    page.section("Subgroups", "subgroups", level=3)
    note = (
        "Ratios are unadjusted, on the same scale as the overall ones. Interaction tests whether they differ between "
        "levels. No p here is corrected for multiple testing, so read these as exploratory."
    )
    marker, cohorts = endpoint.featured[0], shown_cohorts(endpoint, 2)
    own = [row for row in rows if row["biomarker"] == marker and row["cohort"] in cohorts]
    if lines := [line for name, found in grouped(own, "variable").items() for line in _levels(name, found, cohorts)]:
        figure = forest_figure(lines[:48], cohorts if len(cohorts) > 1 else [marker], views.axis_measure(endpoint))
        title = f"The effect of {marker} on {endpoint.name} within subgroups."
        page.figure(
            figure, f"{endpoint.name} subgroups {marker}", title, note + " The table has the rest." * (len(lines) > 48)
        )

    def cells(row: Row) -> list[str]:
        where = [*cohort_column(endpoint, row["cohort"]), f"{row['variable']}: {row['level']}"]
        return [
            *where,
            patients_and_events(row),
            interval(row, "ratio"),
            p_value(row["p"]),
            p_value(row["interaction_p"]),
        ]

    labels = ["Biomarker", *cohort_column(endpoint), "Subgroup"]
    header = [*labels, "n (events)", f"{abbreviated(views.measure(endpoint))} (95% CI)", "p", "Interaction p"]
    title, groups = "Subgroups of the featured biomarkers.", labelled(grouped(rows, "biomarker"), cells)
    page.table(
        title, header, groups, csv="subgroups", note="The file has every biomarker.", labels=len(labels), open_rows=0
    )


def _levels(variable: str, rows: list[Row], cohorts: list[str]) -> Iterator[Line]:
    tests = {row["cohort"]: p_is(row["interaction_p"], "interaction p") for row in rows if row["interaction_p"] >= 0}
    yield Line(variable, remarks=[tests.get(cohort, "") for cohort in cohorts])
    for level, found in grouped(rows, "level").items():
        by_cohort = {row["cohort"]: row for row in found}
        yield Line(level, [by_cohort.get(cohort) for cohort in cohorts], indented=True)
