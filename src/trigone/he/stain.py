"""Macenko's stain normalisation (ISBI 2009), for a batch of patches on any device."""

import math

import torch
from torch import Tensor

_WHITE, _CLEAR = 240.0, 0.15  # the light through glass, and the optical density below which a pixel holds no stain
_TAIL = 0.01  # the proportion of pixels beyond each extreme
# The method's usual target: the optical density of each stain in red, green and blue, and its top concentration.
_TARGET_STAINS = torch.tensor([[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]], dtype=torch.float64)
_TARGET_TOPS = torch.tensor([1.9705, 1.0308], dtype=torch.float64)

_BATCH_PX = {"cuda": 2**24, "mps": 2**22}  # a CPU takes one patch at a time, which stays in its cache
_SAMPLE_PX = 20_000  # at most this many pixels, evenly spread, give a patch's stains
_LEAST_STAINED = 0.02  # of the pixels
_LEAST_ANGLE = math.radians(8)  # between two stains; in real tissue it is 10° to 30°
_LEAST_RED, _MOST_RED = 0.37, 0.44  # the red component of a plausible haematoxylin, and of a plausible eosin
_MOST_GAIN = 5.0


def normalise_stains(patches: Tensor) -> tuple[Tensor, Tensor]:
    """Normalise the colours of H&E patches by the method of Macenko and others (ISBI 2009).

    Each patch's haematoxylin and eosin are estimated from its own pixels, and mapped to the method's usual target.
    A patch in which two stains cannot be told apart, such as glass, ink or pure eosin, is returned unchanged, because
    the method would invent nuclei in it.

    Parameters
    ----------
    patches : torch.Tensor of uint8, shape (n, y, x, 3)
        RGB patches, on any device.

    Returns
    -------
    normalised : torch.Tensor of uint8, shape (n, y, x, 3)
        The patches in the target's colours, on the same device.
    changed : torch.Tensor of bool, shape (n,)
        Whether each patch was normalised. It is on the CPU.

    Examples
    --------
    >>> import torch
    >>> from trigone import he
    >>> glass = torch.full((1, 64, 64, 3), 240, dtype=torch.uint8)
    >>> normalised, changed = he.stain.normalise_stains(glass)
    >>> changed.tolist()
    [False]
    """
    size = max(1, _BATCH_PX.get(patches.device.type, 1) // (patches.shape[1] * patches.shape[2]))
    results, changed = zip(*map(_normalise, patches.split(size)), strict=True)
    return torch.cat(results).contiguous(), torch.cat(changed)


def _normalise(patches: Tensor) -> tuple[Tensor, Tensor]:
    planes = patches.flatten(1, 2).mT.to(torch.float32, memory_format=torch.contiguous_format)
    density = planes.add_(1).div_(_WHITE).log_().neg_()
    step = -(-density.shape[2] // _SAMPLE_PX) | 1  # odd, so that the sample is not aligned with JPEG's blocks
    mixing, changed = _mixing(density[..., ::step].contiguous())
    light = (-mixing.mT @ density).exp_().mul_(_WHITE).sub_(0.5)  # less the 1 that was added, and rounded
    return light.clamp_(0, 255).to(torch.uint8).mT.reshape(patches.shape), changed


def _mixing(density: Tensor) -> tuple[Tensor, Tensor]:
    """For densities (n, 3, pixels), each patch's matrix to the target's densities, and whether it is valid."""
    stained = density.amin(1) >= _CLEAR
    stains, angle = _stains(density, stained)
    unmixing = torch.linalg.pinv(stains)
    # Over tissue alone, so that a patch is not darkened for the glass in it.
    tops = _high_percentile(unmixing.mT.to(density) @ density, density.amax(1, keepdim=True) >= _CLEAR)
    gains = _TARGET_TOPS / tops
    valid = (stained.sum(1).cpu() >= _LEAST_STAINED * stained.shape[1]) & (angle >= _LEAST_ANGLE)
    valid &= (stains[:, 0, 0] >= _LEAST_RED) & (stains[:, 1, 0] <= _MOST_RED)
    valid &= ((gains > 0) & (gains <= _MOST_GAIN)).all(1)
    mixing = unmixing @ (gains[..., None] * _TARGET_STAINS)
    return torch.where(valid[:, None, None], mixing, torch.eye(3)).to(density), valid


def _stains(density: Tensor, stained: Tensor) -> tuple[Tensor, Tensor]:
    """Haematoxylin and eosin (n, 2, 3), as the extreme directions in the stained pixels' plane, and their angle."""
    weights = stained[:, None].to(density.dtype)
    mean = (density * weights).sum(2, keepdim=True) / weights.sum(2, keepdim=True).clamp(min=1)
    centred = (density - mean).mul_(weights)
    # The small matrices are solved on the CPU: a GPU is slower at them, and Apple's cannot.
    plane = torch.linalg.eigh((centred @ centred.mT).cpu().double()).eigenvectors.mT[:, [2, 1]]
    plane = torch.where(plane @ mean.cpu().double() < 0, -plane, plane)  # then no angle wraps round
    along, across = (plane.to(density) @ density).unbind(1)
    angles = torch.atan2(across, along)
    extremes = _high_percentile(torch.stack([angles, -angles], 1), stained[:, None]).nan_to_num(0, 0, 0) * torch.tensor(
        [1, -1]
    )
    stains = torch.stack([extremes.cos(), extremes.sin()], 2) @ plane
    absorbs_more_red = stains[:, :1, :1] > stains[:, 1:, :1]
    return torch.where(absorbs_more_red, stains, stains.flip(1)), extremes[:, 0] - extremes[:, 1]


def _high_percentile(values: Tensor, counted: Tensor) -> Tensor:
    """The 99th percentile of the `counted` values along the last axis, on the CPU. It needs no full sort."""
    largest = torch.where(counted, values, -math.inf).topk(round(_TAIL * values.shape[2]) + 1).values
    ranks = (_TAIL * (counted.sum(2, keepdim=True) - 1)).round().long()
    return largest.take_along_dim(ranks, 2)[..., 0].cpu().double()
