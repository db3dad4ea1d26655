"""Which files and folders at the top of an output folder are Trigone's. It writes to no others."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from trigone.core.layout import EXCLUSIONS, STUDY_OUTPUTS
from trigone.core.text import listed
from trigone.io.atomic import write_text
from trigone.io.table import write_table
from trigone.pipeline.digests import DIGESTS
from trigone.pipeline.manifest import FORMAT, manifest_path, read_record, size_of, steps_in
from trigone.pipeline.set_aside import SetAside

_RECORD = ".trigone"
_UNRECORDED = (*STUDY_OUTPUTS, "predictions.csv", "predicted", "summary.csv", "thresholds.csv", "features.csv")
"""What releases before 0.5 wrote, besides the folders of images. They kept no record."""


class OutputFolder:
    """A study's `results/`, or the `--out` of a command. `store` takes the files that are set aside."""

    def __init__(self, path: Path, store: Path) -> None:
        self.path, self.aside = path, SetAside(path, store)
        record = read_record(path / _RECORD)
        self._own: dict[str, int | None] = record["names"] if record else _unrecorded(path)  # with each table's size

    def problems(self, names: Iterable[str]) -> list[str]:
        """A message if any of `names` exists, and is not Trigone's."""
        taken = [name for name in names if name not in self._own and _holds_anything(self.path / name)]
        if not taken:
            return []
        return [
            f"{self.path} has {listed(taken)}, which Trigone did not write and would have to replace. "
            "Nothing was changed. Move what is yours to another folder, or rename this one."
        ]

    def claim(self, names: Sequence[str]) -> None:
        """Record `names` as Trigone's, before anything is written to them."""
        self._own = dict.fromkeys(names) | self._own
        if read_record(self.path / _RECORD).get("names") != self._own:
            self._save()

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Write a table that was claimed."""
        self._keep_if_changed(name)
        self._own[name] = None  # until its size is known
        self._save()
        write_table(table, self.path / name)
        self._own[name] = size_of(self.path / name)
        self._save()

    def remove_table(self, name: str) -> None:
        """Delete a table if it is Trigone's."""
        if name in self._own:
            if self._own[name] is None:  # nothing shows that it is as Trigone wrote it
                self.set_aside_tables([name])
            self._keep_if_changed(name)
            (self.path / name).unlink(missing_ok=True)
            del self._own[name]
            self._save()

    def set_aside_tables(self, names: Iterable[str]) -> None:
        """Set aside those of these tables that are Trigone's."""
        self.aside.keep_unused(
            [self.path / name for name in names if name in self._own and (self.path / name).exists()]
        )

    def _keep_if_changed(self, name: str) -> None:
        written = self._own[name]
        if written is not None and size_of(self.path / name) not in (None, 0, written):
            self.aside.keep_changed([self.path / name])

    def _save(self) -> None:
        write_text(self.path / _RECORD, json.dumps({"format": FORMAT, "names": self._own}))


def _unrecorded(folder: Path) -> dict[str, int | None]:
    """Trigone's names in a folder that has no record: none, unless an earlier release wrote to it."""
    has_report = "outputs" in read_record(manifest_path(folder, "report"))
    if not (has_report or (folder / DIGESTS).exists() or has_trigones_exclusions(folder)):
        return {}
    entries = folder.iterdir()
    return {path.name: None for path in entries if path.name in _UNRECORDED or steps_in(path)}


def has_trigones_exclusions(folder: Path) -> bool:
    """Whether `folder` has an `exclusions.csv` with the header that every release writes."""
    if not (folder / EXCLUSIONS).is_file():
        return False
    with (folder / EXCLUSIONS).open("rb") as stream:
        return stream.readline(100) == b"patient,image,analysis,reason\n"


def _holds_anything(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()
