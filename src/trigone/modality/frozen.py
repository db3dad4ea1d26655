"""A modality's part of a frozen risk model: how the training patients were measured, so that new ones are too."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trigone.core.errors import ModelError
from trigone.core.layout import SETTINGS
from trigone.core.settings import Section


@dataclass(frozen=True)
class FrozenAssets:
    """What a modality puts into a frozen model. The keys and values of `record` are stored, so never change."""

    record: dict[str, Any] = field(default_factory=dict)  # JSON, with no patient, image or path
    files: dict[str, Path] = field(default_factory=dict)  # to copy, by their names in the model
    caveats: tuple[str, ...] = ()  # for the model's card, such as that the files hold patients' values


@dataclass(frozen=True)
class FrozenMethod:
    """`FrozenAssets` as they are read back: the record, and the folder that holds the files."""

    record: dict[str, Any]
    folder: Path

    def require_format(self, newest: int, label: str) -> None:
        if self.record["format"] > newest:
            raise ModelError(f"A later Trigone measured this model's {label} images. Upgrade Trigone.")


def changed_settings(section: str, given: Section, frozen: Mapping[str, Any], ignore: Collection[str]) -> Iterator[str]:
    """A problem for each setting of `[section]` that the new study gives and that differs from the model's."""
    for key, value in given.model_dump(mode="json", exclude=set(ignore), exclude_unset=True).items():
        recorded = frozen.get(key, value)
        asked = recorded | value if isinstance(value, dict) else value  # a table need not repeat all its keys
        if asked != recorded:
            yield f"{SETTINGS}: [{section}] {key} differs from the model's, which is {recorded}. Remove it."
