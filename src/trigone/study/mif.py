"""The mif images of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from trigone.core.errors import InputError
from trigone.study.images import ImageRow
from trigone.study.modality import Call, Draft, Measured, Modality, Work


class Mif(Modality):
    @classmethod
    def draft(cls, folder: Path, files: Sequence[Path]) -> Draft:
        return Draft()

    def opening(self, row: ImageRow) -> Call:
        raise InputError("This version does not measure mif images.")

    def measure(self, work: Work, images: Mapping[str, ImageRow], device: str) -> Measured:
        raise InputError("This version does not measure mif images.")
