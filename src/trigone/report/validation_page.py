"""The report of `trigone predict`: every patient's prediction, and the validation where there are outcomes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from trigone import __version__
from trigone.core.records import StudyDescription
from trigone.core.text import counted
from trigone.render.canvas import style
from trigone.render.document import Document, Link
from trigone.render.formatting import fixed, sentences, when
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
    """Write `report.html`, and return its findings. `pages` gives the file name of each patient's page."""
    page = Document(out, tick)
    table = predictions.table
    high, flagged = int((table["group"] == "high").sum()), int((table["flags"] != "").sum())
    findings = [
        f"“{config.name}” classified {high:,} of {counted(len(table), 'patient')} as high risk for {config.endpoint}.",
        *when(flagged, f"It flagged {flagged:,} for differing from its training patients or for a missing input."),
        *(sentence for model in assessed for sentence in model_sentences(model)),
    ]
    page.section("Summary", "summary")
    page.add("finding", lead=findings[0], rest=findings[1:])
    for model in assessed:
        if not model.tables:
            continue
        for name, rows in model.named_tables().items():
            page.csv(name, rows.reindex(columns=performance.COLUMNS) if name == "performance" else rows)
        page.section("External validation")
        page.text("The model, its cut-off and its calibration were fixed before it was applied to these patients.")
        with style():
            add_assessment(page, model)
    page.section("Patients")
    page.csv("patients", table)
    lines = []
    for row in pick(table.sort_values("risk", ascending=False, kind="stable")):
        link = Link(row["patient"], f"patients/{pages[row['patient']]}")
        cells = [[link], row["flags"], row["group"], fixed(row["risk"], 2)]
        lines.append([cells])
    note = sentences(
        "The risk score is in standard deviations from the mean of the training patients.",
        "Each identifier links to that patient's page.",
    )
    page.table("Predictions.", ["Patient", "Flags", "Group"], ["Risk"], lines, csv="patients", note=note, open_rows=60)
    page.section("Methods")
    page.text(
        f"The model ({predictions.settings.title}) was trained on {counted(config.patients, 'patient')} from",
        f"“{config.study}”, with {counted(config.events, 'event')}.",
        "The model card, README.md in the model's folder, gives the details.",
    )
    for text in about.methods:
        page.text(text)
    page.write(title=f"{config.name}: predictions", simulated=about.simulated, version=__version__)
    return findings
