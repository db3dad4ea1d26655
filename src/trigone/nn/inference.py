"""Batched inference, arranged as each kind of device likes it."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from trigone.core.errors import ModelError, cause
from trigone.core.threads import cores, map_ahead
from trigone.nn.fusion import fused

_CPU_BATCH_PX = 256**2  # one core's batch stays in its cache
_GPU_BATCH_PX = 256 * 256**2
_COMPILING_REPAID_PX = 60_000 * 256**2


class Predictor:
    """Runs a network over tiles of `input_px` a side: 0 to 255, with colour last.

    On a CPU each core runs small batches of its own. On a CUDA GPU batches are large and in half precision, and the
    network is compiled once enough work is in sight.
    """

    def __init__(self, network: nn.Module, input_px: int, device: torch.device) -> None:
        self.device, self._input_px = device, input_px
        self._on_cpu = device.type == "cpu"
        self.batch_size = min(max(1, (_CPU_BATCH_PX if self._on_cpu else _GPU_BATCH_PX) // input_px**2), 2048)
        self._tiles_seen, self._may_compile = 0, device.type == "cuda"
        shape = self.batch_size if self._on_cpu else 1, input_px, input_px, 3
        example = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
        with torch.no_grad(), _one_thread_each():
            try:
                network.cpu().eval()(example[:1])
            except Exception as error:
                raise ModelError(f"The model cannot take tiles of {input_px} px ({cause(error)}).") from error
            faster = fused(network, example, for_cpu=self._on_cpu)
        if not self._on_cpu:
            precision = torch.float16 if device.type == "cuda" else torch.float32
            faster = copy.deepcopy(faster).to(device, precision, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._network: Callable[[Tensor], Tensor] = faster

    def expect(self, tiles: int) -> None:
        """Say how many tiles are still to come, so that the network is compiled if that will pay."""
        if self._may_compile and (self._tiles_seen + tiles) * self._input_px**2 >= _COMPILING_REPAID_PX:
            self._may_compile = False
            plain, self._network = self._network, torch.compile(self._network, dynamic=False)
            try:
                self._run(torch.zeros(1, self._input_px, self._input_px, 3, dtype=torch.uint8, device=self.device))
            except Exception:  # compiling needs Triton and a C compiler, which a machine may lack
                self._network = plain

    def __call__(self, tiles: Iterable[Tensor], advance: Callable[[int], None] = lambda done: None) -> Tensor:
        """The outputs, on the CPU, with a row for each tile. `tiles` are stacks of any length on the device."""
        outputs, done = [], 0
        batches = _rebatched(tiles, self.batch_size)
        with _one_thread_each(), torch.backends.cudnn.flags(enabled=True, benchmark=True):
            results = map_ahead(self._run, batches, cores(), 4 * cores()) if self._on_cpu else map(self._run, batches)
            for output in results:
                outputs.append(output)  # left on the device: fetching each would stall a GPU
                advance(done := done + len(output))
        self._tiles_seen += done
        return torch.cat(outputs).cpu() if outputs else torch.empty(0, 0)

    def _run(self, batch: Tensor) -> Tensor:
        count = len(batch)
        if count < self.batch_size:  # kernels are chosen, and compiled, for one shape
            batch = torch.cat([batch, batch.new_zeros(self.batch_size - count, *batch.shape[1:])])
        with torch.no_grad():
            return self._network(batch)[:count].float()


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
def _one_thread_each() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
