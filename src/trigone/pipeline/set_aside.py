"""Moving files out of a results folder without destroying them, and bringing back those that are wanted again."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from secrets import token_hex

from trigone.core.text import listed, natural
from trigone.pipeline.manifest import failure_path, manifest_path, read_record, recorded_outputs, steps_in


class SetAside:
    """Each run that sets something aside makes one dated folder in `store`, which is laid out like `results`."""

    def __init__(self, results: Path, store: Path) -> None:
        self._results, self._store = results, store
        self._batch = store / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(2)}"
        self.spared: Sequence[Path] = ()  # files that the user has named as inputs, which stay where they are
        self._unused: set[str] = set()
        self._changed: set[str] = set()

    @cached_property
    def _batches(self) -> list[Path]:
        return sorted(self._store.glob("*/"), reverse=True)

    @cached_property
    def _inputs(self) -> set[Path]:
        """The spared files, and the folders that hold them."""
        return {each for path in map(Path.resolve, self.spared) for each in (path, *path.parents)}

    def places_of(self, folder: Path) -> list[Path]:
        """Where earlier runs put files of `folder`, the latest first."""
        places = (batch / folder.relative_to(self._results) for batch in self._batches)
        return [place for place in places if place.is_dir()]

    def keep_changed(self, paths: Iterable[Path]) -> None:
        """Move away files that are about to be replaced, and that Trigone did not leave as they are."""
        for path in paths:
            self._changed.add(path.relative_to(self._results).as_posix())
            _move(path, self._batch / path.relative_to(self._results))

    def keep_unused(self, paths: Iterable[Path]) -> None:
        """Move away files or whole folders that no longer belong to the study."""
        for path in paths:
            if path.resolve() in self._inputs:
                continue
            name = path.relative_to(self._results)
            if not name.name.startswith("."):
                self._unused.add("/".join(name.parts[:2]) if len(name.parts) > 2 else name.parts[0])
            _move(path, self._batch / name)
            _remove_empty_folders(path.parent, self._results)

    def keep_steps(self, folder: Path, *, but: Collection[str] = (), asked: Collection[str] = ()) -> None:
        """Move away what steps wrote to `folder`, except for those in `but`.

        The steps in `asked` are still part of the study, so the records of their failures stay.
        """
        others = steps_in(folder) - set(but)
        current = {path for step in but for path in recorded_outputs(folder, step)} if others else set()
        for step in sorted(others):
            if step not in asked:
                _forget_attempts(folder, step)
            manifest, outputs = manifest_path(folder, step), recorded_outputs(folder, step)
            if outputs or (not asked and "outputs" in read_record(manifest)):
                files = [path for path in outputs if path not in current and path.exists()]
                self.keep_unused([*files, manifest])  # the manifest last, so that a killed run can finish this
        _remove_empty_folders(folder, self._results)

    def restore(self, place: Path, folder: Path, step: str) -> None:
        """Move a step's files and manifest from `place` back into `folder`, in place of the step's files there."""
        for path in [*recorded_outputs(folder, step), manifest_path(folder, step), failure_path(folder, step)]:
            path.unlink(missing_ok=True)
        for path in [*recorded_outputs(place, step), manifest_path(place, step)]:
            _move(path, folder / path.relative_to(place))
            _remove_empty_folders(path.parent, self._store.parent)

    def notes(self) -> Iterator[str]:
        """What this run set aside, and where."""
        where = f"{self._store.name}/{self._batch.name}"
        if unused := [name for name in self._unused if (self._batch / name).exists()]:  # the others came back
            names = listed(sorted(unused, key=_most_valuable_first), 5)
            yield f"Results that are no longer in use were moved to {where}: {names}. Delete that folder to erase them."
        if self._changed:
            yield (
                f"Files that were not as Trigone wrote them were moved to {where} and written anew: "
                f"{listed(sorted(self._changed, key=natural), 5)}."
            )


def _most_valuable_first(name: str) -> tuple:
    return not name.startswith("models/"), not name.startswith("images/"), natural(name)


def _forget_attempts(folder: Path, step: str) -> None:
    if "reason" in read_record(failure_path(folder, step)):
        failure_path(folder, step).unlink()
    for draft in folder.glob(f".{step}.draft.*"):
        shutil.rmtree(draft, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)  # the results may be on another disk


def _remove_empty_folders(folder: Path, top: Path) -> None:
    with suppress(OSError):  # raised by the first folder that is not empty
        while folder != top:
            folder.rmdir()
            folder = folder.parent
