"""How well biomarkers and models predict one endpoint."""

from trigone.report import views
from trigone.report.document import Document
from trigone.report.figures import scores
from trigone.report.figures.forest import Line, abbreviated, forest_figure
from trigone.report.figures.nomogram import nomogram_figure
from trigone.report.views import cohort_column, grouped, in_cohorts, labelled, pick, shown_cohorts
from trigone.report.words import DASH, Row, interval, listed, p_value, patients_and_events
from trigone.risk.endpoint import SELECTED, EndpointAnalysis
from trigone.risk.prognosis import FOLDS

_CHOSEN = " ‡ Optimistic: the same outcomes chose this biomarker, and cross-validation does not repeat that choice."


def add_discrimination(page: Document, endpoint: EndpointAnalysis) -> None:
    page.section("Discrimination", "discrimination", level=3)
    rows = in_cohorts(endpoint, "performance", basis="as measured")
    note = (
        "Values are as measured, with nothing fitted: 0.5 is chance, and below 0.5 higher values go with a lower risk."
    )
    _scores(page, endpoint, f"How well each biomarker ranks patients for {endpoint.name}.", "Biomarker", rows, note)
    note = "High or low is the direction of risk in the development cohort; for low, the AUC is one minus the table's."
    when = "".join(f" by {horizon:g} months" for horizon in endpoint.main_horizons if horizon)
    if in_cohorts(endpoint, "roc"):
        figure = scores.roc_figure(endpoint.tables["roc"], shown_cohorts(endpoint))
        page.figure(figure, f"{endpoint.name} roc", f"ROC curves for {endpoint.name}{when}.", note)
    if in_cohorts(endpoint, "auc_over_time"):
        figure = scores.auc_figure(endpoint.tables["auc_over_time"], shown_cohorts(endpoint))
        note = (
            "Directions are those of the development cohort. The band is the first biomarker's pointwise 95% interval."
        )
        page.figure(figure, f"{endpoint.name} auc over time", f"AUC over time for {endpoint.name}.", note)


def _scores(page: Document, endpoint: EndpointAnalysis, title: str, what: str, rows: list[Row], note: str) -> None:
    overall = [row for row in rows if row["metric"] != "brier" and not row["horizon"] > 0]
    timed = {(r["model"], r["cohort"], r["horizon"]): r for r in rows if r["metric"] == "auc" and r["horizon"] > 0}
    horizons = sorted({horizon for _, _, horizon in timed})

    def cells(row: Row) -> list[str]:
        results = [row, *(timed[row["model"], row["cohort"], horizon] for horizon in horizons)]
        return [
            *cohort_column(endpoint, row["cohort"]),
            patients_and_events(row),
            *(interval(r, decimals=3) + _mark(r) for r in results),
        ]

    labels = [what, *cohort_column(endpoint)]
    header = [*labels, "n (events)", f"{views.metric(endpoint)} (95% CI)", *(f"AUC at {h:g} months" for h in horizons)]
    groups = labelled(grouped(overall, "model", endpoint.ranked), cells)
    page.table(title, header, groups, csv="performance", note=note + _chosen(rows), labels=len(labels))


def _mark(row: Row) -> str:
    return "‡" * (row["basis"] == SELECTED and not row["note"])


def _chosen(rows: list[Row]) -> str:
    return _CHOSEN * any(map(_mark, rows))


def add_model(page: Document, endpoint: EndpointAnalysis) -> None:
    if not endpoint.model:
        return
    if endpoint.model_note:
        page.section("Prediction model", level=3)
        page.text(f"The model ({endpoint.model}) is {endpoint.model_note}.")
        return
    page.section("Prediction model", "model", level=3)
    terms = pick(endpoint.tables["terms"], model=endpoint.model)
    page.text(
        f"The model “{endpoint.model}” is a {'Cox' if endpoint.timed else 'logistic'} regression on",
        f"{listed(grouped(terms, 'variable'), 20)}, fitted to {terms[0]['n']:,} development patients with {terms[0]['events']:,} events.",
        f"Its performance there is from {FOLDS}-fold cross-validation.",
        "Validation cohorts get the frozen model."
        if len(endpoint.cohorts) > 1
        else "It has not been validated elsewhere.",
    )
    _terms(page, endpoint, terms)
    rows = [row for row in in_cohorts(endpoint, "performance") if row["basis"] != "as measured"]
    note = "Development figures are out of fold. The file also has Brier scores."
    _scores(page, endpoint, f"Performance of the models for {endpoint.name}.", "Model", rows, note)
    _added_value(page, endpoint)
    _usefulness(page, endpoint)


def _terms(page: Document, endpoint: EndpointAnalysis, terms: list[Row]) -> None:
    alone = {(r["variable"], r["contrast"]): r for r in pick(endpoint.tables["terms"], model="univariable")}
    if not alone:
        return
    for row in pick(endpoint.tables.get("associations"), cohort=endpoint.cohorts[0].cohort, model="unadjusted"):
        alone.setdefault((row["biomarker"], row["contrast"]), row)
    lines = []
    for variable, rows in grouped(terms, "variable").items():
        lines += [
            Line(variable),
            *(
                Line(
                    r["contrast"].replace(" against ", " vs "), [alone.get((variable, r["contrast"])), r], indented=True
                )
                for r in rows
            ),
        ]
    figure = forest_figure(lines[:60], ["Univariable", "Multivariable"], views.axis_measure(endpoint))
    title = f"{views.measure(endpoint).capitalize()}s of the model's variables for {endpoint.name}."
    page.figure(figure, f"{endpoint.name} multivariable", title, "Development cohort.")

    def cells(row: Row) -> list[str]:
        coef = DASH if row["note"] else f"{row['coef']:.4g}".replace("-", "−")
        return [
            row["contrast"],
            interval(row, "ratio"),
            p_value(row["p"]),
            coef,
            *[p_value(row["proportional_p"])] * endpoint.timed,
        ]

    header = ["Variable", "Contrast", f"{abbreviated(views.measure(endpoint))} (95% CI)", "p", "Coefficient per unit"]
    header += ["Proportional hazards p"] * endpoint.timed
    note = "With the centres in this file and tables/baseline.csv, the coefficients give any patient's risk." * (
        not endpoint.competing
    )
    page.table(
        f"The model for {endpoint.name}.",
        header,
        labelled(grouped(terms, "variable"), cells),
        csv="terms",
        note=note,
        labels=2,
        open_rows=60,
    )


def _added_value(page: Document, endpoint: EndpointAnalysis) -> None:
    if not (rows := in_cohorts(endpoint, "added_value")):
        return

    def cells(row: Row) -> list[str]:
        both = [interval(row, prefix=prefix, decimals=3) for prefix in ("clinical_", "combined_")]
        change = interval(row, "change", decimals=3) + _mark(row)
        return [*cohort_column(endpoint, row["cohort"]), patients_and_events(row), *both, change]

    labels, metric = ["Biomarker", *cohort_column(endpoint)], views.metric(endpoint)
    header = [*labels, "n (events)", f"Clinical {metric}", "With the biomarker", "Change (95% CI)"]
    note = "Both models are fitted to, and scored on, the same patients." + _chosen(rows)
    title, groups = (
        "What each featured biomarker adds to the clinical model.",
        labelled(grouped(rows, "biomarker"), cells),
    )
    page.table(title, header, groups, csv="added_value", note=note, labels=len(labels))


def _usefulness(page: Document, endpoint: EndpointAnalysis) -> None:
    name, cohorts = endpoint.name, shown_cohorts(endpoint)
    if "nomogram" in endpoint.tables:
        note = "Read each variable's points from the top ruler, add them, and read the risk under the total."
        page.figure(nomogram_figure(endpoint.tables["nomogram"]), f"{name} nomogram", f"Nomogram for {name}.", note)
    else:
        page.text(f"There is no nomogram: {endpoint.nomogram_note}.", style="caution")
    if rows := in_cohorts(endpoint, "calibration"):
        note = f"Patients are in thirds by predicted risk; bars are 95% intervals. {_basis(rows)}"
        figure = scores.calibration_figure(endpoint.tables["calibration"], cohorts)
        page.figure(figure, f"{name} calibration", f"Calibration of the model for {name}.", note)
    if rows := in_cohorts(endpoint, "decision_curves"):
        when = "".join(f" by {horizon:g} months" for horizon in endpoint.main_horizons if horizon)
        note = f"A model helps at thresholds where it lies above the other strategies. {_basis(rows)}"
        figure = scores.decision_figure(endpoint.tables["decision_curves"], cohorts)
        page.figure(figure, f"{name} decision curves", f"Decision curves for {name}{when}.", note)
    if not endpoint.horizons:
        reason = (
            "Too few events or too little follow-up at every horizon, so there are no calibration or decision curves."
        )
        page.text(reason, "Set horizons_months under [analysis].", style="caution")


def _basis(rows: list[Row]) -> str:
    return f"Predictions in the development cohort are {rows[0]['basis']}." * (rows[0]["basis"] != "validation")
