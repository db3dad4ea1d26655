"""Batched inference, with the batch size and precision that suit each kind of device."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from trigone.core.errors import ModelError, cause
from trigone.core.threads import cores, map_ahead
from trigone.nn.fusion import fused


@dataclass(frozen=True)
class _DeviceSettings:
    batch_px: int
    precision: torch.dtype = torch.float32
    per_core: bool = False  # each core runs batches of its own, small enough to stay in its cache
    compile_from_px: float = math.inf  # the number of pixels from which compiling saves time


_DEVICE_SETTINGS = {
    "cpu": _DeviceSettings(256**2, per_core=True),
    "cuda": _DeviceSettings(256 * 256**2, torch.float16, compile_from_px=60_000 * 256**2),
    "mps": _DeviceSettings(32 * 256**2),
}


class Predictor:
    """Runs a network on square tiles of `input_px`, with values from 0 to 255 and colour last."""

    def __init__(self, network: nn.Module, input_px: int, device: torch.device) -> None:
        self.device, self._input_px = device, input_px
        settings = _DEVICE_SETTINGS[device.type]
        self._per_core = settings.per_core
        self._compile_from_px = settings.compile_from_px
        self._tiles_seen = 0
        self.batch_size = min(max(1, settings.batch_px // input_px**2), 2048)
        shape = self.batch_size if self._per_core else 1, input_px, input_px, 3
        example = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
        with torch.no_grad(), for_inference():
            try:
                network.cpu().eval()(example[:1])
            except Exception as error:
                raise ModelError(f"The model cannot take tiles of {input_px} px ({cause(error)}).") from error
            faster: Any = fused(network, example, for_cpu=self._per_core)
        if not self._per_core:
            faster = copy.deepcopy(faster).to(device, settings.precision, memory_format=torch.channels_last)
        self._network: Callable[[Tensor], Tensor] = faster

    def expect(self, tiles: int) -> None:
        """Announce how many tiles are to come, so that the network is compiled if that will save time."""
        if (self._tiles_seen + tiles) * self._input_px**2 < self._compile_from_px:
            return
        self._compile_from_px = math.inf
        plain = self._network
        try:
            self._network = torch.compile(plain, dynamic=False)
            with for_inference():  # under other settings it would be compiled again
                self._run(torch.zeros(1, self._input_px, self._input_px, 3, dtype=torch.uint8, device=self.device))
        except Exception:  # compiling needs Triton and a C compiler, which a machine may lack
            self._network = plain

    def __call__(self, tiles: Iterable[Tensor], advance: Callable[[int], None] = lambda done: None) -> Tensor:
        """The outputs, on the CPU, with a row for each tile. `tiles` are stacks of any length on the device."""
        # One growing tensor: many small ones would pin the heap's free memory. It stays on the device, since
        # fetching each batch would stall a GPU.
        outputs = torch.empty(0, 0)
        done = 0
        batches = _rebatched(tiles, self.batch_size)
        with for_inference():
            results = map_ahead(self._run, batches, cores(), 4 * cores()) if self._per_core else map(self._run, batches)
            for output in results:
                if done + len(output) > len(outputs):
                    room = output.new_empty(done + len(output), *output.shape[1:])
                    outputs = torch.cat([outputs[:done], room]) if done else room
                outputs[done : done + len(output)] = output
                done += len(output)
                advance(done)
        self._tiles_seen += done
        return outputs[:done].cpu()

    def _run(self, batch: Tensor) -> Tensor:
        count = len(batch)
        if count < self.batch_size:  # kernels are chosen, and compiled, for one shape
            batch = torch.cat([batch, batch.new_zeros(self.batch_size - count, *batch.shape[1:])])
        with torch.no_grad():
            return self._network(batch)[:count].float()


def checked(outputs: Tensor, source: str, device: torch.device) -> Tensor:
    """Return `outputs`, or raise if any is not finite. `source` names the network, as in "The model small"."""
    if not outputs.isfinite().all():
        advice = "Its weights are damaged." if device.type == "cpu" else "Try --device cpu."
        raise ModelError(f"{source} gives values that are not numbers. {advice}")
    return outputs


def _rebatched(stacks: Iterable[Tensor], size: int) -> Iterator[Tensor]:
    held: list[Tensor] = []
    room = size
    for stack in stacks:
        while len(stack) >= room:
            yield torch.cat([*held, stack[:room]])
            held, stack, room = [], stack[room:], size
        if len(stack):
            held.append(stack)
            room -= len(stack)
    if held:
        yield torch.cat(held)


@contextmanager
def for_inference() -> Iterator[None]:
    """One thread for each call into torch, and cuDNN free to pick its fastest kernels."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            yield
    finally:
        torch.set_num_threads(before)
