"""UniVisionNet: risk from a bag of tumour patches, each joined to the macro network's features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from trigone.core.bag import FeatureBag
from trigone.core.errors import InputError
from trigone.core.overlay import Overlay
from trigone.nn.devices import choose_device
from trigone.nn.training import Optimiser
from trigone.risk.kinds.heads import HEADS, Pooled
from trigone.risk.kinds.learning import Schedule, learn, loaded, repeatable, step_seconds, weights_of
from trigone.risk.kinds.macrovision import MacroVision
from trigone.risk.model_settings import MACRO, UniVisionSettings
from trigone.risk.models.inputs import Inputs
from trigone.risk.models.kind import Explanation, Job, Model, Reference
from trigone.risk.models.target import Target

_SIZES = {"paper": (512, 8), "quick": (48, 2)}  # the width, and the heads of attention
_SCHEDULES = {
    "paper": Schedule(100, 140, Optimiser("adam", 5e-3, 4e-4)),
    "quick": Schedule(32, 30, Optimiser("adamw", 2e-3, 0.05, annealed=True), step_range=(100, 500)),
}
_QUICK_TOKENS = 49
_POOL = 1000  # of a patient's patches that training draws from, which bounds its memory
_TOP = 8


def _tokens(settings: UniVisionSettings) -> int:
    """The patches that go through the network together."""
    return settings.patches if settings.preset == "paper" else min(settings.patches, _QUICK_TOKENS)


class UniNetwork(nn.Module):
    """`centre` and `spread` standardise the patch features and then the macro ones."""

    centre: Tensor
    spread: Tensor

    def __init__(self, settings: UniVisionSettings, features: int, macro: int) -> None:
        super().__init__()
        width, heads = _SIZES[settings.preset]
        self.register_buffer("centre", torch.zeros(features + macro))
        self.register_buffer("spread", torch.ones(features + macro))
        self.embed, self.head = (
            nn.Linear(features + macro, width),
            HEADS[settings.head](width, heads, _tokens(settings)),
        )
        self.risk = nn.Linear(width, 1)

    def forward(self, features: Tensor, real: Tensor, xy: Tensor, macro: Tensor) -> Tensor:
        return self.attend(features, real, xy, macro)[0]

    def attend(self, features: Tensor, real: Tensor, xy: Tensor, macro: Tensor) -> Pooled:
        """Each bag's score and each patch's attention. The macro part of the first layer is computed once a bag."""
        size, weight = features.shape[-1], self.embed.weight / self.spread
        own = nn.functional.linear(features - self.centre[:size], weight[:, :size], self.embed.bias)
        shared = nn.functional.linear((macro - self.centre[size:]).nan_to_num(), weight[:, size:])
        pooled, attention = self.head((own + shared[:, None]).relu(), real, xy)
        return self.risk(pooled)[:, 0], attention


@dataclass(frozen=True)
class _Patches:
    """One patient's bags as one."""

    bags: Sequence[FeatureBag]

    @property
    def features(self) -> np.ndarray:
        return np.concatenate([bag.features for bag in self.bags], dtype=np.float32)

    @property
    def xy(self) -> np.ndarray:
        """In patch widths, with each slide far from the others."""
        places = [bag.xy_um / bag.patch_um + (0, 10_000 * slide) for slide, bag in enumerate(self.bags)]
        return np.concatenate(places, dtype=np.float32)


def _patches(inputs: Inputs, patient: str, encoder: str | None = None, size: int | None = None) -> _Patches:
    bags = []
    for image in inputs.each("bags", patient):
        bags.append(bag := image.load())
        if encoder is not None and (bag.encoder, bag.features.shape[1]) != (encoder, size):
            raise InputError(
                f'{image.name} has {bag.features.shape[1]} features from "{bag.encoder}", but the model takes {size} '
                f'from "{encoder}". Encode every slide alike.'
            )
    return _Patches(bags)


def _macro_features(inputs: Inputs, patient: str, size: int) -> Tensor:
    """NaN for a patient with no tissue map, which stands for the training mean."""
    if isinstance(macro := inputs.models.get(MACRO), MacroVision) and patient in inputs.images["maps"]:
        return macro.features(inputs, patient).cpu()
    return torch.full((size,), torch.nan)


def _padded(parts: Sequence[np.ndarray], tokens: int) -> tuple[Tensor, Tensor]:
    """Rows of patches, padded with the first patch, and which are real."""
    real = np.arange(tokens) < np.array([len(part) for part in parts])[:, None]
    rows = np.zeros(real.shape, np.int64)
    rows[real] = np.concatenate(parts)
    return torch.from_numpy(rows), torch.from_numpy(real)


class UniVision(Model):
    settings: UniVisionSettings

    @classmethod
    def fit(cls, settings: UniVisionSettings, inputs: Inputs, target: Target, job: Job) -> tuple[Self, Reference]:
        first, upstream = _patches(inputs, target.ids[0]).bags[0], inputs.models.get(MACRO)
        size, macro_size = first.features.shape[1], upstream.width if isinstance(upstream, MacroVision) else 0
        pools, places = [], []
        for patient in target.ids:
            patches = _patches(inputs, patient, first.encoder, size)
            kept = np.unique(np.linspace(0, len(patches.xy) - 1, max(_POOL, settings.patches)).astype(int))
            pools.append(patches.features[kept])
            places.append(patches.xy[kept])
        ends, tokens = np.cumsum([0, *map(len, pools)]), _tokens(settings)
        macro = torch.stack([_macro_features(inputs, patient, macro_size) for patient in target.ids])
        # Every bag stays on the device, so a step sends it only numbers of rows.
        held_there = (torch.from_numpy(np.concatenate(pools)), torch.from_numpy(np.concatenate(places)), macro)
        features, xy, macro = (tensor.to(choose_device(job.device)) for tensor in held_there)
        del pools

        def batch(rows: np.ndarray, random: np.random.Generator | None) -> list[Tensor]:
            parts = []
            for start, count in zip(ends[rows], np.diff(ends)[rows], strict=True):
                evenly = np.arange(0, count, math.ceil(count / tokens))
                parts.append(start + (np.sort(random.permutation(count)[:tokens]) if random else evenly))
            return [*_padded(parts, tokens), torch.from_numpy(rows)]

        def score(rows: Tensor, real: Tensor, patients: Tensor) -> Tensor:
            return network(features[rows], real, xy[rows], macro[patients])

        with repeatable(job.seed):
            network = UniNetwork(settings, size, macro_size)
            network.centre, network.spread = _standardising(features, macro)
            schedule = _SCHEDULES[settings.preset].with_epochs(settings.epochs)
            held = learn(network, batch, target, schedule, job, score=score)
        config = {"encoder": first.encoder, "features": size, "macro": macro_size}
        model = cls(settings, config, weights_of(network), job.device)
        return model, Reference(model.predict(inputs, target.ids), held)

    @cached_property
    def _network(self) -> UniNetwork:
        network = UniNetwork(self.settings, self.config["features"], self.config["macro"])
        return loaded(network, self.arrays, self.device)

    def _patches(self, inputs: Inputs, patient: str) -> _Patches:
        return _patches(inputs, patient, self.config["encoder"], self.config["features"])

    def _attend(self, inputs: Inputs, patient: str, patches: _Patches) -> tuple[float, np.ndarray]:
        """A bag too long for the network is dealt into equal hands, whose scores are averaged."""
        features, xy, tokens = torch.from_numpy(patches.features), torch.from_numpy(patches.xy), _tokens(self.settings)
        hands = math.ceil(len(xy) / tokens)
        rows, real = _padded([np.arange(hand, len(xy), hands) for hand in range(hands)], tokens)
        macro = _macro_features(inputs, patient, self.config["macro"]).expand(hands, -1)
        tensors = (tensor.to(choose_device(self.device)) for tensor in (features[rows], real, xy[rows], macro))
        scores, attention = (tensor.cpu() for tensor in self._network.attend(*tensors))
        weights = np.empty(len(xy))
        weights[rows[real]] = (attention / attention.sum(1, keepdim=True).clamp(min=1e-30) / hands)[real]
        return float(scores.mean()), weights

    def predict(self, inputs: Inputs, ids: np.ndarray) -> np.ndarray:
        return np.array([self._attend(inputs, patient, self._patches(inputs, patient))[0] for patient in ids])

    def explain(self, inputs: Inputs, ids: np.ndarray) -> Explanation:
        overlays, tops = {}, []
        for patient in ids:
            patches = self._patches(inputs, patient)
            ends = np.cumsum([len(bag.xy_um) for bag in patches.bags])[:-1]
            weights, found = np.split(self._attend(inputs, patient, patches)[1], ends), []
            for image, bag, weight in zip(inputs.images["bags"][patient], patches.bags, weights, strict=True):
                overlays[image.name] = Overlay.of_squares("attention", bag.xy_um, bag.patch_um, weight)
                place = {"x_um": bag.xy_um[:, 0], "y_um": bag.xy_um[:, 1], "side_um": bag.patch_um}
                found.append(pd.DataFrame({"image": image.name, **place, "weight": weight}, [patient] * len(weight)))
            tops.append(pd.concat(found).sort_values("weight", ascending=False, kind="stable").head(_TOP))
        return Explanation(overlays=overlays, patches=pd.concat(tops))

    def profile(self, inputs: Inputs, ids: np.ndarray) -> pd.DataFrame:
        centre, spread = (self.arrays[name][: self.config["features"]] for name in ("centre", "spread"))
        offsets = [(self._patches(inputs, patient).features.mean(0) - centre) / spread for patient in ids]
        return pd.DataFrame({"the distance of its patches from the average": np.std(offsets, 1, mean=0.0)}, ids)

    def methods(self) -> str:
        settings, (width, heads) = self.settings, _SIZES[self.settings.preset]
        macro = " The features of a MacroVisionNet, refitted within each training part, were joined to every patch."
        return (
            f'Patches were described by {self.config["features"]:,} features from "{self.config["encoder"]}". '
            f"A patient's patches formed one bag.{macro * bool(self.config['macro'])} The network had a width of "
            f"{width} and {heads} heads of attention, and took {_tokens(settings)} patches at a time, with padding "
            "masked; a longer bag's scores were averaged. An inner fold chose the epoch."
        )

    @classmethod
    def seconds(cls, settings: UniVisionSettings, patients: int, device: str) -> float:
        schedule, tokens, size = _SCHEDULES[settings.preset].with_epochs(settings.epochs), _tokens(settings), 8
        example = [torch.rand(size, tokens, 1024), torch.ones(size, tokens, dtype=torch.bool)]
        example += [torch.rand(size, tokens, 2), torch.rand(size, 0)]
        step = step_seconds(UniNetwork(settings, 1024, 0), example, device)
        return step * min(schedule.batch, patients) / size * schedule.steps(patients)


def _standardising(features: Tensor, macro: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's mean and deviation. A floor keeps one that hardly varied in training from dominating later."""
    centres, spreads = [], []
    for values in (features, macro[~macro.isnan().any(1)]):
        centres.append(values.mean(0))
        spread = (values - centres[-1]).square_().mean(0).sqrt()
        spreads.append(spread.clamp(min=0.1 * float(spread.mean().nan_to_num()) + 1e-6))
    return torch.cat(centres).nan_to_num(), torch.cat(spreads).nan_to_num(1)
