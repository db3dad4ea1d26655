"""Training an epithelium model on the user's annotations, into a model folder with its card."""

from collections.abc import Sequence
from itertools import chain, compress
from pathlib import Path

import numpy as np

from trigone.cells.epithelium import epithelium_probability
from trigone.cells.model import CellConfig, CellModel, find_cell_model
from trigone.cells.network import save_cell_model
from trigone.cells.train.card import NO_SCORES, cell_card
from trigone.cells.train.fit_epithelium import FIELD_MPP, Annotated, bright_values, fit_epithelium
from trigone.cells.train.read_epithelium import read_epithelium
from trigone.cells.train.run_nuclei import Schedule
from trigone.cells.train.sources import CellSources, find_pairs, held_out, read_each
from trigone.core.errors import InputError
from trigone.core.progress import Progress, silent
from trigone.core.text import counted
from trigone.io.atomic import new_folder, write_text
from trigone.nn.devices import choose_device
from trigone.nn.folder import CARD

_FIELDS = 240  # in total, divided between the images


def train_epithelium(
    sources: CellSources, out: Path, schedule: Schedule, *, trained_on: str | None = None, progress: Progress = silent
) -> str:
    """Train on `sources.channels`, and save the model in a new folder `out`. Returns the card's text on its scores."""
    if not sources.channels:
        raise InputError("An epithelium model needs its markers. Name each with --channel, such as --channel PanCK.")
    device = choose_device(schedule.device)
    random = np.random.default_rng(schedule.seed)
    with new_folder(out) as draft:
        pairs = find_pairs(sources.paths)
        most = max(_FIELDS // len(pairs), 2)
        images = read_each(
            pairs, lambda pair, image: read_epithelium(pair, image, sources, most, random), sources.mpp, progress
        )
        held = held_out(len(images), schedule.hold_out, schedule.seed)
        fields = list(chain.from_iterable(compress(images, ~held)))
        amount = f"{_areas(fields)} in {counted(int((~held).sum()), 'image')}"
        config = CellConfig(
            kind="epithelium",
            trained_on=trained_on or amount,
            channels=tuple(sources.channels),
            bright=bright_values(fields),
        )
        network, forest = fit_epithelium(
            fields, config, steps=schedule.steps, seed=schedule.seed, device=device, progress=progress
        )
        save_cell_model(network, config, draft, forest.arrays())
        scores = _scores(list(compress(images, held)), find_cell_model(draft, kind="epithelium"), schedule.device)
        training = f"From random weights, {schedule.steps:,} steps with seed {schedule.seed} on {amount}."
        write_text(draft / CARD, cell_card(config, training=training, scores=scores))
    return scores


def _areas(fields: Sequence[Annotated]) -> str:
    """Describe the annotated areas in words. Raises an `InputError` unless both classes are annotated."""
    other, epithelium = (sum((each.labels == label).sum() for each in fields) * FIELD_MPP**2 / 1e6 for label in (0, 1))
    if not epithelium:
        raise InputError(
            "The training images have no annotated epithelium. Class it as Tumor or Epithelium, or give its class with "
            "--role LABEL=epithelium."
        )
    if not other:
        raise InputError(
            "The training images have nothing annotated but epithelium. Annotate stroma too, or draw a box of the "
            "class Region* around each field in which all epithelium is outlined."
        )
    return f"{epithelium:.3g} mm² of epithelium and {other:.3g} mm² of other tissue"


def _scores(images: Sequence[list[Annotated]], model: CellModel, device: str) -> str:
    if not images:
        return NO_SCORES
    counts = np.zeros(4, int)
    for each in chain.from_iterable(images):
        found = epithelium_probability(each.channels, FIELD_MPP, model, device) >= 0.5
        counts += np.bincount((2 * each.labels + found)[each.labels >= 0], minlength=4)
    _, extra, missed, shared = counts
    dice = f"Dice is {2 * shared / (2 * shared + extra + missed):.3f}" if shared + missed else "there is no epithelium"
    return (
        f"In the annotated parts of {counted(len(images), 'image')} kept out of training, {dice}, and "
        f"{1 - (extra + missed) / counts.sum():.1%} of pixels are classified correctly."
    )
