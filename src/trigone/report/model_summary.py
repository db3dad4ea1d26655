"""What each risk model achieved, in plain sentences."""

from collections.abc import Iterable, Iterator, Sequence

from trigone.core.text import counted
from trigone.render.formatting import CI, Row, interval, when
from trigone.report.views import by_when, few_events, measure, pick, shown_cohorts, validation_cohort
from trigone.risk.models.assessment import ModelAnalysis
from trigone.risk.models.record import ModelRecord
from trigone.risk.models.staging import ORDINAL, SPLIT

CALLS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "accuracy": "Accuracy",
    "f1": "F1",
    "pr_auc": "PR AUC",
}


def model_findings(models: Sequence[ModelAnalysis], fits: Sequence[ModelRecord]) -> list[list[str]]:
    assessed = {model.model: model for model in models}
    return [
        [f"The model “{fit.name}” is {fit.note}."] if fit.note else list(model_sentences(assessed[fit.name]))
        for fit in fits
    ]


def main_metric(model: ModelAnalysis) -> str:
    if model.own_horizon:
        return f"AUC at {model.own_horizon:g} months"
    return "C-index" if model.timed else "AUC"


def weighting(model: ModelAnalysis) -> list[str]:
    """What sensitivity and its kin mean here."""
    return [
        f"The event{by_when(model)} is the positive class, and high risk is the call.",
        *when(model.timed, "Patients are weighted for loss to follow-up."),
    ]


def main_rows(model: ModelAnalysis) -> list[Row]:
    """The main metric in each cohort that is shown and has patients."""
    rows = [row for row in pick(model.tables.get("performance")) if row["metric"] != "brier"]
    rows = [r for r in rows if (r["horizon"] == model.own_horizon if model.own_horizon else not r["horizon"] > 0)]
    return [row for row in rows if row["cohort"] in shown_cohorts(model)]


def model_sentences(model: ModelAnalysis) -> Iterator[str]:
    who = f"For {model.name}, the model “{model.model}” ({model.predictions.settings.title})"
    if not (rows := main_rows(model)):
        yield f"{who} scored nobody whose outcome is known."
    for i, row in enumerate(rows):
        where = "out of fold" if row["basis"] != "validation" else f"in {validation_cohort(row['cohort'])}"
        size = f"{counted(row['n'], 'patient')}, {counted(row['events'], 'event')}"
        value = interval(row, decimals=3, lead=CI)
        verb = "was" if row["estimate"] >= 0 else "is"
        yield f"{f'{who}: its' if not i else 'Its'} {main_metric(model)} {where} {verb} {value}; {size}."
        if row["basis"] != "validation" and row["estimate"] >= 0:
            yield from _against_chance(row)
    if rows:
        yield from _against_clinical(model, rows[-1]["cohort"])
        for row in pick(model.tables.get("stage"), cohort=rows[-1]["cohort"], scored=ORDINAL):
            if row["lead_estimate"] >= -1:
                lead = interval(row, prefix="lead_", decimals=3, lead=CI)
                yield f"Stage alone had {row['estimate']:.3f}, and this model differed by {lead}."
        if all(row["basis"] != "validation" for row in rows):
            yield "It has no external validation."
        yield from few_events(rows[0]["events"])


def _against_chance(row: Row) -> Iterator[str]:
    if row["high"] < 0.5:
        yield "A score under 0.5 out of fold shows no signal; it is no reason to turn the model round."
    elif row["low"] <= 0.5:
        yield "That may be chance, which gives 0.5."


def flattered(rows: Iterable[Row]) -> list[str]:
    """A caution for rows of `added_value` in which the clinical model fell under chance."""
    under = any(row["clinical_estimate"] < 0.5 for row in rows)
    return when(under, "Where the clinical model is under 0.5, which is chance, that flatters any lead over it.")


def _against_clinical(model: ModelAnalysis, cohort: str) -> Iterator[str]:
    for row in (rows := pick(model.tables.get("added_value"), cohort=cohort)):
        if row["change"] >= -1 and row["scored"] not in (ORDINAL, SPLIT):
            change, own = interval(row, "change", decimals=3, lead=CI), row["scored"] == model.model
            if own:
                yield f"There the clinical model had {row['clinical_estimate']:.3f}, and this one differed by {change}."
            else:
                yield f"Adding it to the clinical model gave {row['combined_estimate']:.3f}, a change of {change}."
    yield from flattered(rows)
    for row in pick(model.tables.get("effects"), cohort=cohort, adjustment="adjusted"):
        if not (row["note"] or model.predictions.uses_clinical):
            yield f"Its adjusted {measure(model)} there was {interval(row, 'ratio', lead=CI)} per standard deviation."
