"""Finding epithelium with a trained model: the mean of a network's coarse map and a random forest's refinement.

Nothing here strides or resamples, so a pixel's probability does not depend on where a block starts.
"""

from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load_file
from scipy.special import expit

from trigone.cells.levels import blurred
from trigone.cells.model import CellConfig, CellModel
from trigone.cells.network import FOREST_PREFIX
from trigone.cells.running import Runner, on_each_core, runner_of
from trigone.core.arrays import Floats
from trigone.core.blocks import Block, blocks
from trigone.core.errors import ImageError
from trigone.core.text import quoted
from trigone.io.folders import file_version
from trigone.stats.trees import Trees

EPITHELIUM_MARGIN_UM = 60.0  # with this margin, a block gives the same result as the whole image
STEP_UM = 2.0  # the spacing of the pixels that the network reads
COARSEST_MPP = 3.0
_SMOOTHING_UM = 1.0, 3.0  # for the network's input, and for the forest's coarser features
_CONFIDENT = 0.01  # a probability within this of 0 or 1 is not refined by the forest
_PART_PX = 1024


def epithelium_probability(channels: ArrayLike, mpp: float, model: CellModel, device: str = "auto") -> Floats:
    """The probability (y, x) of epithelium, from raw values (channel, y, x) in the order of `model.channels`."""
    raw = np.asarray(channels)
    if raw.ndim != 3 or len(raw) != len(model.channels):
        raise ImageError(f"The model {model.name} reads {quoted(model.channels)}, not an array of shape {raw.shape}.")
    check_resolution(mpp, "The image")
    run = runner_of(model, device)
    forest = _forest(model, file_version(model.weights))
    _, height, width = raw.shape
    probability = np.empty((height, width), np.float32)

    def fill(part: Block) -> None:
        features = forest_features(brightness(raw[:, *part.outer], model.config), mpp, run)[:, *part.inner_of_outer]
        unsure = np.abs(features[0] - 0.5) < 0.5 - _CONFIDENT
        refined = features[0].copy()
        refined[unsure] = forest.probability(features[:, unsure].T)
        probability[part.inner] = (features[0] + refined) / 2

    on_each_core(fill, blocks((height, width), _PART_PX, int(EPITHELIUM_MARGIN_UM / mpp)))
    return probability


def check_resolution(mpp: float, name: str) -> None:
    if not 0 < mpp <= COARSEST_MPP:
        raise ImageError(f"{name} has pixels of {mpp:g} µm. An epithelium model needs {COARSEST_MPP:g} µm or finer.")


def brightness(raw: Floats, config: CellConfig) -> Floats:
    """Each channel divided by the model's fixed value for a bright pixel, so that a negative slide stays dark."""
    bright = np.array(config.bright, np.float32)[:, None, None]
    return np.nan_to_num(np.asarray(raw, np.float32) / bright, posinf=0, neginf=0)


def smoothed(planes: Floats, mpp: float, sigma_um: float = _SMOOTHING_UM[0]) -> Floats:
    return np.stack([blurred(plane, sigma_um / mpp) for plane in planes])


def network_input(smooth: Floats) -> Floats:
    return np.arcsinh(8 * np.clip(smooth, 0, 4)) / 2


def forest_features(planes: Floats, mpp: float, run: Runner) -> Floats:
    """The forest's features (feature, y, x): the network's probability, then the channels smoothed at two scales."""
    fine, broad = (smoothed(planes, mpp, sigma_um) for sigma_um in _SMOOTHING_UM)
    logits = np.empty(planes.shape[1:], np.float32)
    step = max(round(STEP_UM / mpp), 1)
    for row, column in product(*(range(min(step, side)) for side in planes.shape[1:])):
        logits[row::step, column::step] = run(network_input(fine[:, row::step, column::step]))[0]
    return np.concatenate([expit(logits)[None], fine, broad])


@lru_cache(maxsize=2)
def _forest(model: CellModel, version: object) -> Trees:
    stored = load_file(model.weights)
    return Trees.from_arrays({name.removeprefix(FOREST_PREFIX): values for name, values in stored.items()})
