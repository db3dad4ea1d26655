"""A distilled student's card, in Markdown. It names no slide and no patient."""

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
    start: str  # where the stand-in's weights came from, or "" if the teacher itself was compressed
    tiles: int
    slides: int
    sampled: bool  # some held-out slides were too large to map whole
    work: int  # multiply-adds a tile


def student_card(
    student: TissueModel, teacher: TissueModel, plan: Distilling, schooling: DistillationRecord, agreement: Agreement
) -> str:
    warnings = "".join(f"**Warning.** {markdown.text(warning)}\n\n" for warning in agreement.warnings)
    source = (
        f"A stand-in with {schooling.start} learnt the teacher's probabilities in {plan.stand_in_steps:,} steps. It"
        if schooling.start
        else "The teacher"
    )
    sampled = f" Large slides were sampled in squares of {SQUARE_UM} µm, the same for both models." * schooling.sampled
    confusion = [(name, *row) for name, row in agreement.confusion.iterrows()]
    own_limits = (
        "It imitates its teacher, mistakes included. Agreement is not accuracy, and holds for slides like these.",
        "Measure all of a study's slides with one model. Risk models and cut-offs from the teacher's maps do not "
        "carry over.",
    )
    return f"""# Distilled tissue model

A compressed `{student.config.architecture}` that classifies H&E tiles of {student.tile_um:g} µm, seen as \
{student.input_px} px, in {schooling.work / 1e6:,.0f} million multiply-adds each. Its teacher is \
{markdown.text(teacher)}.

{warnings}## Agreement with the teacher

{summary(agreement)} No held-out slide, and no other slide of its patient where that was known, had any part in \
training.{sampled}

{markdown.table(*class_table(agreement))}

Confusion matrix, in tiles: the teacher's classes are rows and the student's are columns.

{markdown.table(["", *agreement.confusion.columns], confusion)}

## Shift in the biomarkers

A shift is the student's value less the teacher's on one held-out slide. Sizes ignore its sign.

{markdown.table(*shift_table(agreement))}

## Training

Seed {plan.seed}, on {counted(schooling.tiles, "unlabelled tile")} of {counted(schooling.slides, "slide")}. {source} \
was compressed, and the result trained for {plan.steps:,} steps to give its probabilities and features again. The \
last weights were kept.

{limits_section(student.label_classes, own_limits)}"""


def summary(agreement: Agreement) -> str:
    shares = agreement.by_slide
    spread = f" (from {min(shares):.1%} to {max(shares):.1%} by slide)" * (len(shares) > 1)
    return (
        f"On {counted(agreement.tiles, 'tissue tile')} of {counted(len(shares), 'held-out slide')}, the student gives "
        f"its teacher's class to {agreement.same_class:.1%}{spread}. Cohen's kappa is {_figure(agreement.kappa)}. "
        f"Classes that the teacher finds in 1% of the tiles or more: {agreement.classes_found}."
    )


def class_table(agreement: Agreement) -> Table:
    rows = [
        [str(row.Index), f"{row.teacher:,}", f"{row.student:,}", _figure(row.kept, ".1%")]
        for row in agreement.classes.itertuples()
    ]
    return ["Class", "Teacher's tiles", "Student's tiles", "Teacher's tiles kept"], rows


def shift_table(agreement: Agreement) -> Table:
    rows = [
        [name, str(slides), _figure(teacher), _figure(student), _figure(shift, "+.4f")]
        + [_figure(size, ".4f") for size in sizes]
        for name, slides, teacher, student, shift, *sizes in agreement.shifts.itertuples()
    ]
    return ["Biomarker", "Slides", "Teacher's mean", "Student's mean", "Mean shift", "Mean size", "Largest size"], rows


def _figure(value: float, form: str = ".3f") -> str:
    return "missing" if math.isnan(value) else format(value, form)
