"""Choosing the device on which networks run."""

import torch

from trigone.core.errors import InputError
from trigone.core.progress import Progress, silent


def choose_device(name: str = "auto") -> torch.device:
    """The device called `name`. "auto" is the first CUDA GPU if there is one, and otherwise the CPU."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    available = ["cpu"]
    if gpus:
        available += ["cuda", *(f"cuda:{index}" for index in range(gpus))]
    if torch.backends.mps.is_available():
        available.append("mps")
    if name not in available:
        raise InputError(f'There is no device "{name}" on this machine. Choose from auto, {", ".join(available)}.')
    return torch.device(name)


def count_gpus(*, device: str, progress: Progress = silent) -> int:
    """The GPUs that work may be spread over: all for "auto" and "cuda", and one for "cuda:N"."""
    chosen = choose_device(device)
    if chosen.type != "cuda":
        return 0
    return torch.cuda.device_count() if chosen.index is None else 1


def free_gb(*, device: str, progress: Progress = silent) -> float:
    """The free memory of a GPU, in GB. Asking creates this process's CUDA context there, which takes some memory."""
    return torch.cuda.mem_get_info(choose_device(device).index or 0)[0] / 1e9


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A copy on `device` that, on a GPU, does not wait for the work already queued there."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
