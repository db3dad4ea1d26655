"""Fine-tuning the nuclei model on the user's outlines, into a model folder with its card."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np

from trigone.cells.model import CellModel, find_cell_model
from trigone.cells.network import load_cell_network, save_cell_model
from trigone.cells.segmentation import segment
from trigone.cells.train.card import NO_SCORES, cell_card
from trigone.cells.train.evaluation import Matches, match_nuclei
from trigone.cells.train.examples import Outlined
from trigone.cells.train.fit_nuclei import FINE_TUNING_RATE, fit_nuclei
from trigone.cells.train.read_nuclei import read_nuclei
from trigone.cells.train.sources import CellSources, Pair, find_pairs, held_out, read_each
from trigone.core.errors import ImageError, InputError
from trigone.core.progress import Progress, silent
from trigone.core.text import counted
from trigone.io.atomic import new_folder, write_text
from trigone.io.multiplex.image import Multiplex
from trigone.nn.devices import choose_device
from trigone.nn.folder import CARD

_MOST_PX = 250_000_000  # of all fields together, which are held in memory


@dataclass(frozen=True)
class Schedule:
    """How a cell model is trained and scored. `hold_out` is the proportion of the images held out for scoring."""

    steps: int = 1000
    hold_out: float = 0.2
    seed: int = 0
    device: str = "auto"


def train_nuclei(
    sources: CellSources,
    out: Path,
    schedule: Schedule,
    *,
    start: CellModel,
    trained_on: str | None = None,
    progress: Progress = silent,
) -> str:
    """Fine-tune `start`, and save the model in a new folder `out`. Returns the card's text on its scores."""
    device = choose_device(schedule.device)
    with new_folder(out) as draft:
        images = _read(sources, start, schedule.device, progress)
        held = held_out(len(images), schedule.hold_out, schedule.seed)
        fields = list(chain.from_iterable(compress(images, ~held)))
        nuclei = [len(np.unique(each.labels[each.labels > 0])) for each in fields]
        network = load_cell_network(start)
        fit_nuclei(
            network,
            fields,
            np.sqrt(nuclei).tolist(),
            steps=schedule.steps,
            learning_rate=FINE_TUNING_RATE,
            seed=schedule.seed,
            device=device,
            progress=progress,
        )
        amount = f"{sum(nuclei):,} outlined nuclei in {counted(int((~held).sum()), 'image')}"
        config = start.config.model_copy(update={"trained_on": f"{start.trained_on}; then on {trained_on or amount}"})
        save_cell_model(network, config, draft)
        scores = _scores(list(compress(images, held)), start, find_cell_model(draft), schedule.device)
        training = f'From the model "{start.name}", {schedule.steps:,} steps with seed {schedule.seed} on {amount}.'
        write_text(draft / CARD, cell_card(config, training=training, scores=scores))
    return scores


def score_nuclei(fields: Iterable[Outlined], model: CellModel, device: str = "auto") -> Matches:
    """The model's matches over all `fields`. It is not given the pixel size."""
    return sum(
        (match_nuclei(each.labels, segment(each.image, model=model, device=device)) for each in fields), Matches()
    )


def _read(sources: CellSources, start: CellModel, device: str, progress: Progress) -> list[list[Outlined]]:
    total_px = 0

    def read(pair: Pair, image: Multiplex) -> list[Outlined]:
        nonlocal total_px
        fields = read_nuclei(pair, image, sources.channels)
        total_px += sum(each.image.size for each in fields)
        if total_px > _MOST_PX:
            raise InputError(f"The outlined fields hold over {_MOST_PX:,} pixels. Train on fewer images.")
        if any(not each.delimited and _misses_most_nuclei(each, start, device) for each in fields):
            raise ImageError(
                f"{pair.outlines.name} seems to leave out most of the nuclei between those that it outlines, and they "
                "would be learnt as background. Draw a box of the class Region* around each field that is complete."
            )
        return fields

    return read_each(find_pairs(sources.paths), read, sources.mpp, progress)


def _misses_most_nuclei(field: Outlined, start: CellModel, device: str) -> bool:
    found = segment(field.image, model=start, device=device) > 0
    return bool((found & (field.labels == 0)).sum() > (field.labels > 0).sum())


def _scores(images: Sequence[list[Outlined]], start: CellModel, trained: CellModel, device: str) -> str:
    if not images:
        return NO_SCORES
    before, after = (score_nuclei(chain.from_iterable(images), model, device) for model in (start, trained))
    verdict = ""
    if after.f1 <= before.f1:
        verdict = " Training did not help: keep using that model, or outline more nuclei."
    return (
        f"F1 at IoU 0.5 is {after.f1:.3f} on the {after.outlined:,} nuclei of {counted(len(images), 'image')} kept out "
        f'of training. The model "{start.name}" scores {before.f1:.3f} there.{verdict}'
    )
