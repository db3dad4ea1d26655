"""A frozen risk model's card, in Markdown."""

from collections.abc import Iterable

from trigone.core.text import counted, listed
from trigone.modality.registry import label_of
from trigone.render.formatting import OUT_OF_FOLD_NOTE, Row, interval, patients_and_events
from trigone.render.markdown import table, text
from trigone.risk.models.fitted import Fitted
from trigone.risk.models.frozen import FrozenConfig


def risk_card(config: FrozenConfig, fitted: Fitted, scores: Iterable[Row], caveats: Iterable[str]) -> str:
    rows = [(r["cohort"], r["basis"], patients_and_events(r), _metric(r), interval(r, decimals=3)) for r in scores]
    patients = counted(config.patients, "simulated patient" if config.simulated else "patient")
    parts = [
        f"**{text(each.name)}**: {each.model.settings.title}, on {text(listed(_inputs(config, each.name), 30))}. "
        + text(each.model.methods())
        for each in {each.name: each for each in fitted.lineage()}.values()
    ]
    measuring = [f"{label_of(name)}: as `config.json` records under `measuring`." for name in config.measuring]
    limits = [
        *["**The training data are simulated.** It says nothing about real patients."] * config.simulated,
        "Research software, not a medical device.",
        "Another hospital, stain or scanner can change its accuracy. `trigone predict` validates it on patients with "
        "outcomes.",
        "It names no patient. It holds summaries of the training patients, such as means and ranges.",
        *caveats,
    ]
    sections = {
        f"# Risk model {text(config.name)}": [
            f"It predicts {text(config.endpoint)}. Use it with `trigone predict FOLDER STUDY`. A risk is in standard "
            "deviations from the training patients' mean, and a higher one means that the event is likelier."
        ],
        "## Training data": [f'{patients} of "{text(config.study)}", with {counted(config.events, "event")}.'],
        "## Method": [*parts, *measuring],
        "## Scores": [table(["Cohort", "Basis", "n (events)", "Metric", "Estimate (95% CI)"], rows), OUT_OF_FOLD_NOTE],
        "## Limits": ["\n".join(f"- {limit}" for limit in limits)],
    }
    return "\n\n".join(part for title, paragraphs in sections.items() for part in (title, *paragraphs)) + "\n"


def _inputs(config: FrozenConfig, name: str) -> list[str]:
    part = config.parts[name]
    images = [f"{label_of(part.settings.modality)} images"] if part.settings.modality else []
    return [*images, *(column for columns in part.columns.values() for column in columns), *part.upstream.values()]


def _metric(row: Row) -> str:
    return "C-index" if row["metric"] == "c_index" else "AUC" + f" at {row['horizon']:g} months" * (row["horizon"] > 0)
