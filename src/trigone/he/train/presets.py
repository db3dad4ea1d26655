"""The presets for training a tissue model, and the settings for distilling one."""

from dataclasses import dataclass
from typing import Literal

from trigone.core.errors import raise_if_problems
from trigone.core.tissue import LYMPHOVASCULAR

PAPER_TILE_UM = 128.0


@dataclass(frozen=True)
class TrainingPreset:
    """How a tissue model is trained. An epoch draws as many tiles as there are, counting rare ones three times."""

    name: str
    architecture: str  # timm's name, with the tag of the weights to start from
    mpp: float  # of the network's input
    epochs: int
    batch: int
    optimiser: Literal["sgd", "adamw"]
    learning_rate: float
    weight_decay: float
    dropout: float
    annealed: bool = False
    balanced: bool = False  # draw each class equally often
    step_range: tuple[int, int] | None = None  # the fewest and the most steps, whatever the number of tiles
    pretrained: bool = True
    rare: tuple[str, ...] = (LYMPHOVASCULAR,)

    def input_px(self, tile_um: float) -> int:
        return max(32, 2 * round(tile_um / self.mpp / 2))


@dataclass(frozen=True)
class Distilling:
    """The settings for making and checking a distilled model."""

    work: float = 200  # millions of multiply-adds per tile, and at most half those of the uncompressed network
    steps: int = 500  # of the distilled model's training; an intermediate network has twice as many
    tiles: int = 10_000  # drawn from the training slides
    check_tiles: int = 20_000  # mapped by both models on the held-out slides, if those have more
    pretrained: bool = True  # an intermediate network starts from ImageNet weights
    seed: int = 0

    @property
    def intermediate_steps(self) -> int:
        return 2 * self.steps

    def __post_init__(self) -> None:
        sizes = {name: getattr(self, name) for name in ("work", "steps", "tiles", "check_tiles")}
        raise_if_problems(f"{name} is {size}, but must be 1 or more." for name, size in sizes.items() if not size >= 1)


PRESETS = {
    "paper": TrainingPreset(
        "paper",
        "resnext50_32x4d.a1h_in1k",
        mpp=0.5,
        epochs=60,
        batch=200,
        optimiser="sgd",
        learning_rate=1e-3,
        weight_decay=0.01,
        dropout=0.5,
    ),
    "quick": TrainingPreset(
        "quick",
        "resnet18.a1_in1k",
        mpp=1.0,
        epochs=5,
        batch=32,
        optimiser="adamw",
        learning_rate=1e-3,
        weight_decay=0.01,
        dropout=0.2,
        annealed=True,
        balanced=True,
        step_range=(150, 400),
    ),
}
