"""The slides that a student learns from and is checked on, and the tiles that are drawn from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
import xxhash
from torch import Tensor

from trigone.core.arrays import Floats, Integers, Mask
from trigone.core.errors import ImageError, InputError
from trigone.core.progress import Progress
from trigone.he.classifier import Classifier
from trigone.he.distill.student import Start, TeacherOutputs
from trigone.he.model import TissueModel
from trigone.he.steps.job import UnlabelledSlide
from trigone.he.steps.tissue_map import choose_tiles
from trigone.he.tiling import Tiling, read_tiles
from trigone.io.slides.formats import open_slide
from trigone.io.slides.slide import Slide
from trigone.nn.devices import to_device

MOST_TRAINING, MOST_HELD_OUT = 200, 50  # slides
_MOST_OFFSETS = 16  # of a small slide's grid; more would give much the same tiles


@dataclass(frozen=True)
class Surveyed(UnlabelledSlide):
    chosen: Mask  # the teacher's tiles of tissue


@dataclass
class Survey:
    """Finds slides' tissue. `failed` says why each slide that cannot be used is passed over."""

    teacher: TissueModel
    progress: Progress
    failed: list[str] = field(default_factory=list)
    _seen: set[bytes] = field(default_factory=set)

    def split(
        self, slides: Sequence[UnlabelledSlide], held_out: Sequence[UnlabelledSlide], random: np.random.Generator
    ) -> tuple[list[Surveyed], list[Surveyed]]:
        """The training and the held-out slides, with no group or copy in both. By default a fifth is held out."""
        if held_out:
            held, groups = self._first(MOST_HELD_OUT, held_out, random), {slide.group for slide in held_out}
            training = self._first(MOST_TRAINING, [slide for slide in slides if slide.group not in groups], random)
        else:
            found = self._first(MOST_TRAINING + MOST_HELD_OUT, slides, random)
            names = sorted({slide.group for slide in found})
            groups = set(random.permutation(names)[: max(1, round(len(names) / 5))].tolist())
            held, training = ([each for each in found if (each.group in groups) == side] for side in (True, False))
        if not (held and training):
            raise InputError(
                *self.failed,
                "Distilling needs usable slides of two patients or more: some to learn from, and others on which to "
                "check the student. Copies of a slide count once.",
            )
        return training, held

    def _first(self, most: int, slides: Sequence[UnlabelledSlide], random: np.random.Generator) -> list[Surveyed]:
        found: list[Surveyed] = []
        total = min(most, len(slides))
        for index in random.permutation(len(slides)):
            self.progress("Finding tissue", len(found), total)
            try:
                found += self._unless_seen(slides[index])
            except ImageError as error:
                self.failed.append(str(error))
            if len(found) == most:
                break
        self.progress("Finding tissue", total, total)
        return found

    def _unless_seen(self, source: UnlabelledSlide) -> list[Surveyed]:
        with open_slide(source.job.path, mpp=source.job.mpp) as slide:
            tiling = Tiling.of(slide, self.teacher.tile_um, self.teacher.input_px)
            chosen, thumbnail, _ = choose_tiles(slide, tiling, source.job, self.progress)
        if (content := xxhash.xxh3_128_digest(thumbnail.tobytes() + chosen.tobytes())) in self._seen:
            return []
        self._seen.add(content)
        return [Surveyed(source.job, source.group, chosen)]


def read_teacher_outputs(
    slides: Sequence[Surveyed],
    teacher: Classifier,
    start: Start,
    store: Path,
    *,
    count: int,
    random: np.random.Generator,
    progress: Progress,
) -> TeacherOutputs:
    """Up to `count` tiles of tissue, as many from each slide, kept in the file `store`.

    Each model reads a tile at its own scale, as it does in a tissue map. The teacher is asked only for a stand-in.
    """
    rows, targets, stored = [], [], 0
    with store.open("wb") as stream:
        for done, source in enumerate(slides):
            progress("Drawing tiles", done, len(slides))
            with open_slide(source.job.path, mpp=source.job.mpp) as slide:
                tiling = Tiling.of(slide, teacher.model.tile_um, teacher.model.input_px)
                own = Tiling.of(slide, start.config.trigone.tile_um, start.input_px)
                for origin_px, cells in _draws(slide, own, source.chosen, -(-count // len(slides)), random):
                    read = _store(slide, _shifted(own, origin_px), cells, stream)
                    kept: Integers = np.arange(len(read))
                    if start.untaught:
                        kept, found = _ask(teacher, slide, _shifted(tiling, origin_px), cells[read], progress)
                        targets.append(found)
                    rows.append(stored + kept)
                    stored += len(read)
    progress("Drawing tiles", len(slides), len(slides))
    if not sum(map(len, rows)):
        raise InputError("No tile of the training slides can be decoded. Copy them again.")
    pixels = np.memmap(store, np.uint8, "r", shape=(stored, start.input_px, start.input_px, 3))
    return TeacherOutputs(pixels, np.concatenate(rows), np.concatenate(targets) if targets else None)


def _shifted(tiling: Tiling, origin_px: tuple[float, float]) -> Tiling:
    return replace(tiling, windows=replace(tiling.windows, origin_px=origin_px))


def _draws(
    slide: Slide, tiling: Tiling, chosen: Mask, count: int, random: np.random.Generator
) -> Iterator[tuple[tuple[float, float], Integers]]:
    """`count` chosen cells, with their grid's corner. Once a slide's own grid is used up, it is shifted at random."""
    origin_px: tuple[float, float] = (0, 0)
    for _ in range(_MOST_OFFSETS):
        rows, columns = _shifted(tiling, origin_px).windows.shape_within(slide)
        if len(cells := random.permutation(np.argwhere(chosen[:rows, :columns]))[:count]):
            yield origin_px, cells
        count -= len(cells)
        origin_px = tuple(random.integers(tiling.windows.step_px, size=2).tolist())


def _store(slide: Slide, tiling: Tiling, cells: Integers, stream: BinaryIO) -> list[int]:
    """Write the readable tiles, and return their indices into `cells`."""
    order: list[int] = []
    for indices, pixels in read_tiles(slide, tiling, cells):
        order.extend(indices)
        stream.write(pixels.tobytes())
    return order


def _ask(
    teacher: Classifier, slide: Slide, tiling: Tiling, cells: Integers, progress: Progress
) -> tuple[Integers, Floats]:
    """The indices into `cells` of the tiles that the teacher can read, and its probabilities for them."""
    order: list[int] = []

    def stacks() -> Iterator[Tensor]:
        for indices, pixels in read_tiles(slide, tiling, cells):
            order.extend(indices)
            yield to_device(torch.from_numpy(pixels), teacher.predictor.device)

    progress("Asking the teacher", 0, len(cells))
    found = teacher(stacks(), lambda done: progress("Asking the teacher", done, len(cells)))
    return np.array(order, int), found.reshape(len(order), teacher.model.config.num_classes)
