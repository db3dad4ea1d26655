"""The report of `trigone predict`: every patient's prediction, and the validation where there are outcomes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from trigone import __version__
from trigone.core.records import StudyDescription
from trigone.core.text import counted
from trigone.render.canvas import style
from trigone.render.document import Document, Link
from trigone.render.formatting import fixed, when
from trigone.report.model_summary import model_sentences
from trigone.report.sections.model_scores import add_assessment
from trigone.report.views import pick
from trigone.risk import performance
from trigone.risk.models.assessment import ModelAnalysis
from trigone.risk.models.frozen import FrozenConfig
from trigone.risk.models.predictions import Predictions


def write_validation_page(
    out: Path,
    config: FrozenConfig,
    predictions: Predictions,
    assessed: Sequence[ModelAnalysis],
    pages: Mapping[str, str],
    about: StudyDescription,
    tick: Callable[[], None],
) -> list[str]:
    """Write `report.html`, and return its findings. `pages` names each patient's own."""
    page, table = Document(out, tick), predictions.table
    high, flagged = int((table["group"] == "high").sum()), int((table["flags"] != "").sum())
    findings = [
        f"“{config.name}” put {high:,} of {counted(len(table), 'patient')} at high risk for {config.endpoint}.",
        *when(flagged, f"It flagged {flagged:,} as unlike its training patients or lacking an input."),
        *(sentence for model in assessed for sentence in model_sentences(model)),
    ]
    page.section("Summary", "summary")
    page.add("finding", lead=findings[0], rest=findings[1:])
    for model in (model for model in assessed if model.tables):
        for name, rows in model.named_tables().items():
            page.csv(name, rows.reindex(columns=performance.COLUMNS) if name == "performance" else rows)
        page.section("External validation")
        page.text("The model, its cut-off and its probabilities were frozen before it saw these patients.")
        with style():
            add_assessment(page, model)
    page.section("Patients")
    page.csv("patients", table)
    lines = [
        [
            [
                [Link(row["patient"], f"patients/{pages[row['patient']]}")],
                row["flags"],
                row["group"],
                fixed(row["risk"], 2),
            ]
        ]
        for row in pick(table.sort_values("risk", ascending=False, kind="stable"))
    ]
    note = "A risk is in standard deviations from the training patients' mean. Each name leads to that patient's page."
    page.table("Predictions.", ["Patient", "Flags", "Group"], ["Risk"], lines, csv="patients", note=note, open_rows=60)
    page.section("Methods")
    page.text(
        f"The model is {predictions.settings.title}, trained on {counted(config.patients, 'patient')} of",
        f"“{config.study}” with {counted(config.events, 'event')}. Its card, README.md in its folder, says more.",
    )
    for text in about.methods:
        page.text(text)
    page.write(title=f"{config.name}: predictions", simulated=about.simulated, version=__version__)
    return findings
