"""The model card of a distilled model, in Markdown. It names no slide and no patient."""

import math
from dataclasses import dataclass

from trigone.core.text import counted
from trigone.he.composition import SQUARE_UM
from trigone.he.distill.agreement import Agreement
from trigone.he.model import TissueModel
from trigone.he.train.card import limits_section
from trigone.he.train.presets import Distilling
from trigone.render import markdown

Table = tuple[list[str], list[list[str]]]


@dataclass(frozen=True)
class DistillationRecord:
    start: str  # the intermediate network's initial weights, or "" if the original model itself was compressed
    tiles: int
    slides: int
    sampled: bool  # some held-out slides were too large to map whole
    work: int  # multiply-adds per tile


def distilled_card(
    distilled: TissueModel, original: TissueModel, plan: Distilling, record: DistillationRecord, agreement: Agreement
) -> str:
    warnings = "".join(f"**Warning.** {markdown.text(warning)}\n\n" for warning in agreement.warnings)
    source = "The original model"
    if record.start:
        source = (
            f"An intermediate network, starting from {record.start}, learnt the original model's probabilities in "
            f"{plan.intermediate_steps:,} steps. It"
        )
    sampled = ""
    if record.sampled:
        sampled = f" Large slides were sampled in squares of {SQUARE_UM} µm, the same for both models."
    confusion = [(name, *row) for name, row in agreement.confusion.iterrows()]
    limitations = (
        "It imitates the original model, mistakes included. Agreement is not accuracy, and holds only for slides like "
        "these.",
        "Measure all of a study's slides with one model. Risk models and cut-offs from the original model's maps do "
        "not carry over.",
    )
    return f"""# Distilled tissue model

A compressed `{distilled.config.architecture}` that classifies H&E tiles of {distilled.tile_um:g} µm, seen as \
{distilled.input_px} px, in {record.work / 1e6:,.0f} million multiply-adds each. The original model is \
{markdown.text(original)}.

{warnings}## Agreement with the original model

{summary(agreement)} The held-out slides were not used in training, and nor were other slides of their patients where \
the patients were known.{sampled}

{markdown.table(*class_table(agreement))}

Confusion matrix, in tiles: the original model's classes are rows and the distilled model's are columns.

{markdown.table(["", *agreement.confusion.columns], confusion)}

## Differences in the biomarkers

A difference is the distilled model's value minus the original model's on one held-out slide. "Mean absolute" and \
"Largest absolute" ignore its sign.

{markdown.table(*shift_table(agreement))}

## Training

Training used seed {plan.seed} and {counted(record.tiles, "unlabelled tile")} of {counted(record.slides, "slide")}. \
{source} was compressed. The result was trained for {plan.steps:,} steps to reproduce the uncompressed network's \
probabilities and features. The weights of the last step were kept.

{limits_section(distilled.label_classes, limitations)}"""


def summary(agreement: Agreement) -> str:
    by_slide = agreement.by_slide
    spread = f" (from {min(by_slide):.1%} to {max(by_slide):.1%} by slide)" if len(by_slide) > 1 else ""
    return (
        f"On {counted(agreement.tiles, 'tissue tile')} of {counted(len(by_slide), 'held-out slide')}, the distilled "
        f"and the original model give the same class to {agreement.same_class:.1%}{spread}. Cohen's kappa is "
        f"{_figure(agreement.kappa)}. "
        f"Classes that the original model finds in 1% of the tiles or more: {agreement.classes_found}."
    )


def class_table(agreement: Agreement) -> Table:
    rows = [
        [str(row.Index), f"{row.teacher:,}", f"{row.student:,}", _figure(row.kept, ".1%")]
        for row in agreement.classes.itertuples()
    ]
    return ["Class", "Tiles (original)", "Tiles (distilled)", "Original's tiles with the same class"], rows


def shift_table(agreement: Agreement) -> Table:
    """The table of differences between the two models' biomarkers."""
    rows = []
    for name, slides, original, distilled, difference, mean_absolute, largest in agreement.shifts.itertuples():
        differences = _figure(difference, "+.4f"), _figure(mean_absolute, ".4f"), _figure(largest, ".4f")
        rows.append([name, str(slides), _figure(original), _figure(distilled), *differences])
    means = "Mean (original)", "Mean (distilled)"
    return ["Biomarker", "Slides", *means, "Mean difference", "Mean absolute", "Largest absolute"], rows


def _figure(value: float, form: str = ".3f") -> str:
    return "missing" if math.isnan(value) else format(value, form)
