"""An image as a set of patches, each described by an encoder."""

from dataclasses import dataclass

from trigone.core.arrays import Floats


@dataclass(frozen=True)
class FeatureBag:
    """`features` and `xy_um`, the patches' top left corners, have a row per patch."""

    features: Floats
    xy_um: Floats
    patch_um: float
    encoder: str  # bags can be compared only where this is the same
