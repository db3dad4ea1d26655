"""Making a small network that classifies tiles as a tissue model does.

A student is a ResNet whose convolutions are compressed. Where the teacher is a small ResNet, it is compressed itself,
and so keeps its quirks. Any other teacher first teaches a ResNet, its stand-in, and that is compressed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from trigone.core.arrays import Floats, Integers, Pixels
from trigone.core.progress import Progress
from trigone.he.classifier import network_of
from trigone.he.model import STUDENT_FORMAT, TissueConfig, TissueModel
from trigone.he.train.fit import turned
from trigone.he.train.presets import PRESETS, Distilling
from trigone.nn.compression import TEMPERATURE, compressed, watching, work_of
from trigone.nn.networks import Scaled, build_network
from trigone.nn.training import Optimiser, train

_QUICK = PRESETS["quick"]
_LARGEST_PX = 128
_MOST_WORK = 800e6  # multiply-adds of a network that is worth compressing; ResNet-18 at 128 px has 590 million
_SURVEYED, _BATCH = 384, 16  # tiles
_RELATIVE_RATE, _FEATURE_WEIGHT = 5e-3, 2.0


@dataclass(frozen=True)
class TeacherOutputs:
    """Unlabelled tiles as the student will see them. `targets` are the teacher's probabilities for the `rows`."""

    pixels: Pixels
    rows: Integers
    targets: Floats | None = None

    def draw(self, count: int, *seed: int) -> tuple[Tensor, ...]:
        picks = np.random.default_rng(seed).integers(len(self.rows), size=count)
        tiles = torch.from_numpy(np.asarray(self.pixels[self.rows[picks]]))
        return (tiles,) if self.targets is None else (tiles, torch.from_numpy(self.targets[picks]))


@dataclass(frozen=True)
class Start:
    """The network to compress, and the student's configuration. `untaught` says in words where a stand-in is from."""

    network: Any
    config: TissueConfig
    untaught: str = ""

    @classmethod
    def of(cls, teacher: TissueModel, network: nn.Module, *, pretrained: bool) -> Self:
        """`network` is the teacher's."""
        is_resnet = type(network).__name__ == "ResNet"
        if is_resnet and work_of(network, teacher.input_px) <= _MOST_WORK:
            return cls(network, _config(teacher, teacher.input_px))
        input_px = min(teacher.input_px // 2 * 2, _QUICK.input_px(teacher.tile_um), _LARGEST_PX)
        config = _config(teacher, input_px)
        if is_resnet and work_of(network, input_px) <= _MOST_WORK:
            return cls(network_of(teacher), config, "the teacher's weights")
        stand_in: Any = build_network(
            _QUICK.architecture, input_px, pretrained=pretrained, num_classes=config.num_classes
        )
        scaling = config.pretrained_cfg.model_copy(
            update={key: stand_in.pretrained_cfg[key] for key in ("mean", "std")}
        )
        changes = {"architecture": _QUICK.architecture.partition(".")[0], "model_args": {}, "pretrained_cfg": scaling}
        origin = f"timm's {_QUICK.architecture} weights" if pretrained else "random weights"
        return cls(stand_in, config.model_copy(update=changes), origin)

    @property
    def input_px(self) -> int:
        return self.config.pretrained_cfg.input_size[1]

    def scaled(self, network: nn.Module) -> Scaled:
        return Scaled(network, self.config.pretrained_cfg.mean, self.config.pretrained_cfg.std)


def _config(teacher: TissueModel, input_px: int) -> TissueConfig:
    """The teacher's, at another size and on the same grid: tiles of an odd size lie a little over half apart."""
    config = teacher.config.model_copy(deep=True)
    if input_px != teacher.input_px:
        config.trigone.tile_um *= (teacher.input_px + teacher.input_px % 2) / teacher.input_px
    config.trigone.format, config.pretrained_cfg.input_size = STUDENT_FORMAT, (3, input_px, input_px)
    return config


def fit_student(
    start: Start, lessons: TeacherOutputs, plan: Distilling, *, device: torch.device, progress: Progress
) -> nn.Module:
    """The student's network. Its last weights are kept, so no tile chooses among them."""
    if start.untaught:
        _teach(start, lessons, plan, device, lambda _, done, total: progress("Teaching a stand-in", done, total))
    whole = work_of(start.network, start.input_px)
    model = start.scaled(start.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    lessons = replace(lessons, targets=None)

    def surveyed() -> Iterator[Tensor]:
        for done in range(0, count := min(_SURVEYED, plan.tiles), _BATCH):
            progress("Compressing", done, count)
            yield model.inputs(lessons.draw(_BATCH, plan.seed, 1, done)[0].to(device))
        progress("Compressing", count, count)

    student = compressed(start.network, surveyed(), whole - min(plan.work * 1e6, whole / 2))
    _mend(start.scaled(student), model, lessons, plan, device, progress)
    return student


def _soft_loss(logits: Tensor, wanted_logits: Tensor) -> Tensor:
    found, wanted = ((each.float() / TEMPERATURE).log_softmax(1) for each in (logits, wanted_logits))
    return TEMPERATURE**2 * nn.functional.kl_div(found, wanted, reduction="batchmean", log_target=True)


def _teach(start: Start, lessons: TeacherOutputs, plan: Distilling, device: torch.device, progress: Progress) -> None:
    """Fit the stand-in to the teacher's probabilities, as the quick preset fits labels."""
    scaled = start.scaled(start.network)
    train(
        scaled,
        batch=lambda step: lessons.draw(_QUICK.batch, plan.seed, 0, step),
        loss=lambda tiles, targets: _soft_loss(scaled(turned(tiles)), targets.clamp(min=1e-12).log()),
        steps=plan.stand_in_steps,
        optimiser=Optimiser(_QUICK.optimiser, _QUICK.learning_rate, _QUICK.weight_decay, annealed=True),
        device=device,
        progress=progress,
    )


def _mend(
    student: Scaled, model: Scaled, lessons: TeacherOutputs, plan: Distilling, device: torch.device, progress: Progress
) -> None:
    """Train the student to give the probabilities, and the later features, of the `model` that it was cut from.

    Features tell it thousands of numbers a tile. With probabilities alone it learns the tiles by heart.
    """
    stages = [each.network.get_submodule(f"layer{stage}") for each in (model, student) for stage in (2, 3, 4)]

    def loss(tiles: Tensor) -> Tensor:
        tiles, features = turned(tiles), list[Tensor]()
        with watching(stages, lambda _, __, output: features.append(output.float())):
            with torch.no_grad():
                wanted = model.eval()(tiles)
            found = student.eval()(tiles)  # batch norm keeps the statistics with which it will be run
        pairs = zip(features[:3], features[3:], strict=True)
        unlike = sum((own - its).square().mean() / (its.square().mean() + 1e-12) for its, own in pairs)
        return _soft_loss(found, wanted) + _FEATURE_WEIGHT * unlike

    size = np.median([each.detach().std().item() for each in student.parameters() if each.ndim == 4])
    train(
        student,
        batch=lambda step: lessons.draw(_BATCH, plan.seed, 2, step),
        loss=loss,
        steps=plan.steps,
        optimiser=Optimiser("adam", _RELATIVE_RATE * float(size), 0, annealed=True),
        device=device,
        progress=progress,
    )
