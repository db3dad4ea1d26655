"""Distilling a tissue model into a student's model folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from trigone.core.errors import InputError
from trigone.core.progress import Progress
from trigone.core.tissue_map import TissueMap
from trigone.he.classifier import Classifier, network_of
from trigone.he.distill.agreement import Agreement, some_squares
from trigone.he.distill.card import DistillationRecord, student_card
from trigone.he.distill.slides import Survey, Surveyed, read_teacher_outputs
from trigone.he.distill.student import Start, fit_student
from trigone.he.model import STUDENT_FORMAT, TissueConfig, TissueModel
from trigone.he.segmentation import segment
from trigone.he.steps.job import UnlabelledSlide
from trigone.he.tiling import Tiling
from trigone.he.train.presets import Distilling
from trigone.io.atomic import new_folder, write_text
from trigone.io.slides.formats import open_slide
from trigone.io.table import write_table
from trigone.nn.compression import work_of
from trigone.nn.folder import CARD, CONFIG, ModelFolder
from trigone.nn.networks import save_weights


@dataclass(frozen=True)
class DistillationResult:
    agreement: Agreement  # with the teacher, on the held-out slides
    failed: list[str]  # why, for each slide that could not be used


def distill_model(
    teacher: TissueModel,
    slides: Sequence[UnlabelledSlide],
    held_out: Sequence[UnlabelledSlide],
    out: Path,
    plan: Distilling,
    *,
    device: str,
    progress: Progress,
) -> DistillationResult:
    """Write a new model folder at `out`. The held-out slides are read only to find their tissue until it is trained."""
    if teacher.config.trigone.format == STUDENT_FORMAT:
        raise InputError(f'"{teacher.folder.name}" is a student already. Distil from its teacher.')
    random, survey = np.random.default_rng(plan.seed), Survey(teacher, progress)
    with new_folder(out) as draft:
        network = network_of(teacher)
        classifier = Classifier(teacher, device, network=network)
        torch.manual_seed(plan.seed)
        start = Start.of(teacher, network, pretrained=plan.pretrained)
        training, held = survey.split(slides, held_out, random)
        store, place = draft.parent / "tiles", classifier.predictor.device
        lessons = read_teacher_outputs(
            training, classifier, start, store, count=plan.tiles, random=random, progress=progress
        )
        fitted = fit_student(start, lessons, plan, device=place, progress=progress)
        save_weights(fitted, draft)

        student = TissueModel(ModelFolder(draft, out.name), start.config)
        most = -(-plan.check_tiles // len(held))
        agreement = Agreement.of(_maps(held, classifier, Classifier(student, device), most, random, progress))
        if not agreement.tiles:
            raise InputError("Neither model finds tissue on the held-out slides. Check the teacher on these slides.")
        schooling = DistillationRecord(
            start=start.untaught,
            tiles=len(lessons.rows),
            slides=len(training),
            sampled=any(slide.chosen.sum() > most for slide in held),
            work=work_of(fitted, start.input_px),
        )
        _describe(replace(student, config=_credited(start.config, agreement)), teacher, plan, schooling, agreement)
    return DistillationResult(agreement, survey.failed)


def _maps(
    held: Sequence[Surveyed],
    teacher: Classifier,
    student: Classifier,
    most: int,
    random: np.random.Generator,
    progress: Progress,
) -> Iterator[tuple[TissueMap, TissueMap]]:
    """Both models' maps of about `most` tiles of each slide."""
    for done, source in enumerate(held):
        progress("Held-out slides", done, len(held))
        with open_slide(source.job.path, mpp=source.job.mpp) as slide:
            its, own = (Tiling.of(slide, each.model.tile_um, each.model.input_px) for each in (teacher, student))
            shared = np.s_[: own.shape[0], : own.shape[1]]  # the student's tile can be a fraction of a pixel wider
            chosen = some_squares(source.chosen, its.stride_um, most, random)
            first = segment(slide, teacher, chosen=chosen, progress=progress)
            second = segment(slide, student, chosen=chosen[shared], progress=progress)
        yield replace(first, probabilities=first.probabilities[:, *shared]), second
    progress("Held-out slides", len(held), len(held))


def _credited(config: TissueConfig, agreement: Agreement) -> TissueConfig:
    """Every output repeats `trained_on`, so none can pass for the teacher's."""
    config = config.model_copy(deep=True)
    config.trigone.trained_on += (
        f", then distilled (its teacher's class on {agreement.same_class:.1%} of held-out tiles)"
    )
    return config


def _describe(
    student: TissueModel, teacher: TissueModel, plan: Distilling, schooling: DistillationRecord, agreement: Agreement
) -> None:
    folder = student.folder.path
    write_text(folder / CONFIG, student.config.model_dump_json(indent=2) + "\n")
    write_text(folder / CARD, student_card(student, teacher, plan, schooling, agreement))
    write_table(agreement.confusion.reset_index(names="teacher's class"), folder / "confusion.csv")
    write_table(agreement.shifts.reset_index(names="biomarker"), folder / "shifts.csv")
