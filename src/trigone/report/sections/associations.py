"""The association of each biomarker, as a continuous value, with one endpoint."""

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
    cohorts = shown_cohorts(endpoint, 4)
    lines = []
    estimable = [name for name in endpoint.ranked if not rows[name, cohorts[0], "unadjusted"]["note"]]
    markers = estimable[: _FOREST_LINES // (len(cohorts) + 1)]
    for marker in markers:
        results = [[rows.get((marker, cohort, model)) for model in models] for cohort in cohorts]
        by_cohort = [Line(cohort, results[i], i, indented=True) for i, cohort in enumerate(cohorts)]
        lines += [Line(marker), *by_cohort] if len(cohorts) > 1 else [Line(marker, results[0])]
    if lines:
        figure = forest_figure(lines, [m.capitalize() for m in models], endpoint.timed, details=len(models) == 1)
        which = (
            "each biomarker"
            if markers == estimable
            else f"the {len(markers)} most significant of {len(estimable)} biomarkers"
        )
        title = f"{views.measure(endpoint).capitalize()}s for {endpoint.name}: {which}."
        note = sentences(*_definitions(endpoint, markers), "The results are not corrected for multiple testing.")
        page.figure(figure, f"{endpoint.name} forest", title, note)


def _table(page: Document, endpoint: EndpointAnalysis, rows: Effects, models: list[str]) -> None:
    def cells(row: Row) -> list[str]:
        found = [rows.get((row["biomarker"], row["cohort"], model)) for model in models]
        return [*cohort_column(endpoint, row["cohort"]), *(cell for each in found for cell in _effect(each))]

    ratio = views.abbreviation(endpoint)
    labels = ["Biomarker", *cohort_column(endpoint)]
    columns = [c for model in models for c in ("n (events)", f"{model.capitalize()} {ratio} (95% CI)", "p", "FDR")]
    groups = grouped((row for row in rows.values() if row["model"] == "unadjusted"), "biomarker", endpoint.ranked)
    note = sentences(
        f"{ratio}, {views.measure(endpoint)}.",
        *_definitions(endpoint, endpoint.ranked),
        "FDR is the p-value adjusted for the false discovery rate over all biomarkers in that cohort and model.",
        "Biomarkers are ordered by strength of evidence.",
    )
    title = f"Association of each biomarker with {endpoint.name}."
    page.table(title, labels, columns, labelled(groups, cells), csv="associations", note=note)


def _effect(row: Row | None) -> list[str]:
    if row is None:
        return [""] * 4
    return [patients_and_events(row), interval(row, "ratio"), p_value(row["p"]), p_value(row["fdr"])]


def _definitions(endpoint: EndpointAnalysis, markers: list[str]) -> Iterator[str]:
    """Sentences that give the scale of the ratios of `markers`, and the covariates."""
    table = endpoint.tables["associations"]
    rows = pick(table[table["biomarker"].isin(markers) & (table["note"] == "")].drop_duplicates("biomarker"))
    others = [f"{row['biomarker']} ({row['contrast']})" for row in rows if row["contrast"] != "per SD"]
    exceptions = f", except for {listed(others, 5)}" if others else ""
    yield f"Ratios are per standard deviation in the development cohort{exceptions}."
    development, validation = endpoint.cohorts[0].adjust, endpoint.cohorts[-1].adjust
    if development:
        yield f"Adjusted models include {listed(development, 20)}."
    if development != validation:
        yield f"In validation cohorts, the models include {listed(validation, 20) or 'no covariates'}."


def _cautions(endpoint: EndpointAnalysis) -> Iterator[str]:
    adjusted = [row for row in in_cohorts(endpoint, "associations") if row["model"] == "adjusted"]
    yield from _missing_covariates(adjusted)
    yield from _few_events_per_term(adjusted, endpoint.timed)
    unadjusted = pick(endpoint.tables["associations"], cohort=endpoint.cohorts[0].cohort, model="unadjusted")
    if extreme := [row["biomarker"] for row in unadjusted if row["farthest_sd"] > views.EXTREME_SD]:
        yield (
            f"A few patients may drive the ratio for {listed(extreme)}, because a value in the development cohort "
            f"lies more than {views.EXTREME_SD} standard deviations from the mean."
        )
        yield "The high and low groups and the C-index are based on ranks, and are not affected."
    if violating := [row["biomarker"] for row in unadjusted if row["proportional_p"] < 0.05]:
        yield (
            f"In the development cohort, the proportional hazards assumption may not hold for {listed(violating)} "
            "(uncorrected p < 0.05)."
        )
        yield "Where it does not hold, the hazard ratio is an average over follow-up."


def _missing_covariates(adjusted: list[Row]) -> Iterator[str]:
    worst = [max(rows, key=lambda row: row["lost"]) for rows in grouped(adjusted, "cohort").values()]
    lost = [
        f"{counted(row['lost'], 'patient')} ({counted(row['events_lost'], 'event')}) in “{row['cohort']}”"
        for row in worst
        if row["lost"]
    ]
    if lost:
        yield (
            f"Because of missing covariates, an adjusted model excluded up to {listed(lost)}; "
            "see tables/missing_covariates.csv."
        )


def _few_events_per_term(adjusted: list[Row], timed: bool) -> Iterator[str]:
    sparse = []
    for row in adjusted:
        events = row["events"] if timed else min(row["events"], row["n"] - row["events"])
        if not row["note"] and events < 10 * row["terms"]:
            sparse.append((events, row["terms"]))
    if sparse:
        events, terms = min(sparse)
        unit = "events" if timed else "patients with the rarer outcome"
        yield f"Adjusted models have as few as {events} {unit} for {terms} terms."
        yield "With fewer than ten per term, effects can be overestimated."
