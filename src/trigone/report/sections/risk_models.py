"""The study's risk models: side by side, and then each with what was fitted."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from trigone.core.layout import fitted_folder
from trigone.core.text import counted
from trigone.render.document import Document
from trigone.render.formatting import DASH, OUT_OF_FOLD_NOTE, interval, number, patients_and_events, sentences, when
from trigone.render.gallery import thumbnail_of
from trigone.report.figures.nomogram import HOW_TO_READ, nomogram_figure
from trigone.report.model_summary import flattered, main_metric, main_rows
from trigone.report.sections.ensemble import add_ensemble
from trigone.report.sections.model_scores import add_assessment
from trigone.report.views import grouped, pick
from trigone.risk.analysis import Analysis
from trigone.risk.models.assessment import ModelAnalysis
from trigone.risk.models.baselines import RISK
from trigone.risk.models.record import ModelRecord

_UNLIKE = "Models that scored different patients cannot be compared directly."


def add_models(page: Document, analysis: Analysis, fits: Sequence[ModelRecord], results: Path) -> None:
    assessed = {model.model: model for model in analysis.models}
    if len(assessed) > 1:
        _comparison(page, analysis.models)
    for name in dict.fromkeys(name for fit in fits for name in fit.tables if name != "nomogram"):
        tables = {fit.name: fit.tables[name] for fit in fits if name in fit.tables}
        page.csv(f"model_{name}", pd.concat(tables, names=["model"]).reset_index(level=0))
    for fit in fits:
        page.section(f"Model: {fit.name}", *when(not fit.note, "model", "discrimination"))
        if fit.note:
            page.text(f"This model is {fit.note}.", style="caution")
            continue
        model = assessed[fit.name]
        page.text(*_described(fit, model))
        page.text(fit.methods)
        add_assessment(page, model)
        page.section("The final model", level=3)
        add_ensemble(page, fit)
        _coefficients(page, fit)
        _nomogram(page, fit, model)
        _overlays(page, fit, fitted_folder(results, fit.name))


def _comparison(page: Document, models: Sequence[ModelAnalysis]) -> None:
    rows, groups = [], []
    for model in models:
        changes = {row["cohort"]: row for row in pick(model.tables.get("added_value"), scored=model.model)}
        about = {
            "model": model.model,
            "method": model.predictions.settings.title,
            "inputs": model.predictions.settings.inputs_label,
        }
        lines: list[list[str]] = []
        groups.append(lines)
        for row in main_rows(model):
            change = changes.get(row["cohort"], {})
            rows.append(about | dict(row) | {f"change_{key}": change.get(key) for key in ("change", "low", "high")})
            names = model.model, f"{about['method']}, on {about['inputs']}", f"{model.name}, {main_metric(model)}"
            versus = interval(change, "change", decimals=3) if change else DASH
            scores = patients_and_events(row), interval(row, decimals=3), versus
            lines.append([*("" if lines else name for name in names), row["cohort"], *scores])
    page.section("Risk models", "model")
    page.csv("models", pd.DataFrame(rows).rename(columns={"change_change": "change"}))
    note = sentences(
        OUT_OF_FOLD_NOTE,
        "Picking the best of several models by them makes its figure optimistic.",
        *when(len({(row["cohort"], row["n"]) for row in rows}) > len(grouped(rows, "cohort")), _UNLIKE),
        *flattered(row for model in models for row in pick(model.tables.get("added_value"))),
    )
    labels, columns = (
        ["Model", "Method", "Measure", "Cohort"],
        ["n (events)", "Estimate (95% CI)", "Lead over clinical"],
    )
    page.table("The models side by side.", labels, columns, groups, csv="models", note=note, open_rows=60)


def _described(fit: ModelRecord, model: ModelAnalysis) -> list[str]:
    table, horizon = model.predictions.table.dropna(subset="fold"), model.predictions.horizon_months
    target = f"whether the event of {model.name} comes within {horizon:g} months" if horizon else model.name
    folds, repeats = table.groupby("repeat")["fold"].nunique().max(), table["repeat"].nunique()
    method = fit.settings.title
    return [
        f"{method[0].upper()}{method[1:]}, on {fit.settings.inputs_label}. It predicts {target}.",
        f"In development it was assessed in {folds} folds, with {counted(repeats, 'repeat')}.",
        *when(horizon, "Patients were weighted for loss to follow-up."),
        *when(horizon and model.competing, "A competing event counts as no event."),
        f"The frozen model is in models/{fit.name}.",
    ]


def _coefficients(page: Document, fit: ModelRecord) -> None:
    if (table := fit.tables.get("coefficients")) is None:
        return
    used = table[table["coef"] != 0].sort_values("per_sd", key=abs, ascending=False)
    rows = [[(row["term"], number(row["coef"], 4), number(row["per_sd"], 3))] for row in pick(used)]
    note = sentences(
        f"{len(used):,} of {counted(len(table), 'term')} are not zero.",
        *when(fit.settings.penalised, "Penalised coefficients are shrunk and have no valid p-values."),
        "The effects above are of the risk as a whole.",
    )
    title, columns = f"The final model “{fit.name}”.", ["Coefficient per unit", "Per standard deviation"]
    page.table(title, ["Term"], columns, rows, csv="model_coefficients", note=note, open_rows=12)


def _nomogram(page: Document, fit: ModelRecord, model: ModelAnalysis) -> None:
    """Of the model's own variables if it is a short sum; or else of its risk, with the covariates if that can be."""
    table, title, note = fit.tables["nomogram"], f"Nomogram for {model.name} by “{fit.name}”.", HOW_TO_READ
    if RISK in set(table["scale"]) and "nomogram" in model.tables:
        table, title = model.tables["nomogram"], f"Nomogram for {model.name} by the covariates and “{fit.name}”."
        note = sentences(note, "It is a regression on those, so its probabilities are not the frozen model's own.")
    if "risk" not in set(table["kind"]):
        page.text("There is no nomogram, as the risk hardly changes the predicted probability.", style="caution")
        return
    page.csv(f"nomogram_{fit.name}", table)
    page.figure(nomogram_figure(table), f"{fit.name} nomogram", title, note)


def _overlays(page: Document, fit: ModelRecord, folder: Path) -> None:
    if not fit.pictures:
        return
    kind = fit.pictures[0]["overlay"]
    page.section(kind.capitalize(), level=3)
    page.text(
        "The patients with the highest and the lowest risks, each drawn by a model that did not see them.",
        fit.settings.overlay_note(kind),
        f"Every image's values are in fitted/{fit.name}/overlays.",
        style="note",
    )
    for key, pixels, what in (("picture", 900, ""), ("patches", 1056, ": the most attended patches, in order")):
        cards = [
            {"image": each["image"], "caption": f"risk {number(each['risk'])}{what}", "flags": ""}
            | thumbnail_of(folder / each[key], pixels)
            for each in fit.pictures
            if each[key]
        ]
        if cards:
            page.add("gallery", cards=cards, columns=2)
