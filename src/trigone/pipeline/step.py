"""A step: one call of a function, the key that says whether its results are up to date, and their manifest."""

import filecmp
import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from secrets import token_hex
from typing import Any, Literal, Protocol

from trigone.core.errors import ImageError, ModelError
from trigone.core.progress import Progress
from trigone.io.atomic import write_text
from trigone.pipeline.digests import Digests
from trigone.pipeline.keys import fingerprint, stable_key
from trigone.pipeline.manifest import (
    FORMAT,
    failure_path,
    manifest_path,
    read_record,
    recorded_outputs,
    size_of,
    steps_in,
)

SLIDE = "slide"  # the role of files too large to hash in passing
WEIGHTS = "weights"  # the role of a model's weights; if they are missing, no image is to blame

Key = dict[str, str]
Call = tuple[str, dict[str, Any]]
"""A function ("module:name") for a worker, and its keywords besides `progress`."""


@dataclass(frozen=True)
class State:
    """Where a step stands. `why` explains any state but done."""

    kind: Literal["done", "to do", "stale", "failed"]
    why: str = ""
    summary: dict[str, Any] = field(default_factory=dict)
    digest: str = ""


@dataclass(frozen=True)
class Step:
    """`function` ("module:name") is called with `out`, `progress`, `arguments` and `context` as keywords.

    It writes into the empty folder `out` and returns a summary fit for JSON. Its results are keyed by `version`, the
    content of `files` and the values of `arguments`, in which paths do not count. `context` is for what cannot change
    a result, such as the device. Raise `version` whenever the same inputs would give other results.

    A step whose version is a number outlives a release, so its name, its files' roles, its arguments' names and the
    keys of its summary are stored, and must not change. Where an argument's value has changed its form,
    `former_arguments` has the form that an earlier release stored. A step that has the package's version runs again in
    each release, and is free of all this.

    `subtasks` gives rounds of calls that each do and store part of the work, so that several devices can share it.
    """

    name: str
    version: int | str
    function: str
    folder: Path
    files: Mapping[str, Sequence[Path]]  # by role
    arguments: Mapping[str, Any]
    context: Mapping[str, Any] = field(default_factory=dict)
    runs_network: bool = False  # such a step takes the whole machine or device
    subtasks: Callable[[], Iterable[Sequence[Call]]] = tuple
    former_arguments: Mapping[str, Any] = field(default_factory=dict)

    def key(self, digests: Digests) -> Key:
        outlives_release = isinstance(self.version, int)
        arrange = sorted if outlives_release else list  # stored keys have each role's digests sorted
        try:
            contents = {role: arrange(map(digests.of, paths)) for role, paths in self.files.items()}
        except ImageError as error:
            if not all(map(Path.is_file, self.files.get(WEIGHTS, ()))):
                raise ModelError(f"A model's {error}") from None
            raise
        parts = {"method": self.version, **self.arguments, **contents}
        digest = stable_key if outlives_release else fingerprint
        return {name: digest(value) for name, value in parts.items()}

    def state(self, digests: Digests) -> State:
        """Whether the results on disk are up to date. No slide is hashed to find out."""
        manifest, failure = read_record(self._manifest), read_record(self._failure)
        if not (manifest or failure):
            return State("to do", "not run yet")
        if not all(map(digests.known, self.files.get(SLIDE, ()))):
            return State("stale", "the file was replaced or touched; a run will compare its content")
        key = self.key(digests)
        if failure.get("key") == key:
            return State("failed", failure["reason"])
        if not manifest:
            return State("to do", "changed since it failed")
        if changed := self._changed(key, manifest["key"]):
            return State("stale", f"changed: {', '.join(changed)}")
        if lost := [name for name, size in manifest["outputs"].items() if size_of(self.folder / name) != size]:
            return State("stale", f"{lost[0]} was deleted or altered")
        return State("done", summary=manifest["summary"], digest=fingerprint(key))

    def _changed(self, key: Key, stored: Key) -> list[str]:
        differing = [name for name in key | stored if key.get(name) != stored.get(name)]
        former = {name: stable_key(value) for name, value in self.former_arguments.items() if name in differing}
        return [name for name in differing if name not in former or former[name] != stored.get(name)]

    def call(self) -> Call:
        """The call that a worker makes. Its result is what `commit` takes."""
        drafts, arguments = self.folder / f".{self.name}.draft", {**self.arguments, **self.context}
        return "trigone.pipeline.step:attempt", {"drafts": drafts, "function": self.function, "arguments": arguments}

    def changed_by_user(self, source: Path, files: Iterable[Path]) -> list[Path]:
        """The files that moving `files` here from `source` would destroy, and that are not as a step left them."""
        own = recorded_outputs(self.folder, self.name)
        new = {self.folder / name: source / name for name in files}
        unknown = [path for path in {*new, *own} if size_of(path) not in (None, 0, own.get(path))]
        if not unknown:
            return []
        written = {item for step in steps_in(self.folder) for item in recorded_outputs(self.folder, step).items()}
        unknown = [path for path in unknown if (path, size_of(path)) not in written]
        return sorted(path for path in unknown if not (path in new and filecmp.cmp(path, new[path], shallow=False)))

    def commit(self, draft: Path, key: Key, summary: dict[str, Any]) -> None:
        """Move the draft's files into place.

        While they move, the manifest lists them but has no key, so a killed run leaves none that is false or unlisted.
        Everything that needs disk space is done before anything is deleted, so a full disk loses no earlier result.
        """
        files = files_in(draft)
        outputs = {name.as_posix(): size_of(draft / name) for name in files}
        record = {"format": FORMAT, "key": key, "outputs": outputs, "summary": summary}
        manifest, unfinished = draft / self._manifest.name, draft / ".unfinished"
        manifest.write_text(json.dumps(record, indent=1))
        unfinished.write_text(json.dumps(record | {"key": {}}))
        for folder in {name.parent for name in files}:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for old in recorded_outputs(self.folder, self.name):
            if old.resolve().is_relative_to(self.folder.resolve()):
                old.unlink(missing_ok=True)
        unfinished.replace(self._manifest)
        self._failure.unlink(missing_ok=True)
        for name in files:
            (draft / name).replace(self.folder / name)
        manifest.replace(self._manifest)
        self.clear_drafts()

    def record_failure(self, key: Key, reason: str) -> None:
        """Keep the reason for `status`. The next run tries again."""
        self.clear_drafts()
        write_text(self._failure, json.dumps({"format": FORMAT, "key": key, "reason": reason}, indent=1))

    def clear_drafts(self) -> None:
        for draft in self.folder.glob(f".{self.name}.draft.*"):
            shutil.rmtree(draft, ignore_errors=True)

    @property
    def _manifest(self) -> Path:
        return manifest_path(self.folder, self.name)

    @property
    def _failure(self) -> Path:
        return failure_path(self.folder, self.name)


def files_in(draft: Path) -> list[Path]:
    """A draft's files, relative to it."""
    return sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())


def attempt(
    *, progress: Progress, drafts: Path, function: str, arguments: Mapping[str, Any]
) -> tuple[Path, dict[str, Any]]:
    """In a worker: a step's draft folder and summary. No two tries share a folder, as a lost worker may live on."""
    out = drafts.with_name(f"{drafts.name}.{token_hex(4)}")
    out.mkdir(parents=True)
    return out, resolve_name(function)(out=out, progress=progress, **arguments)


class StepRunner(Protocol):
    """Brings steps up to date. Under `status` nothing runs: a call raises where a run would have to work."""

    digests: Digests

    def run_images(self, chains: Mapping[str, Sequence[Step]]) -> dict[str, list[State]]:
        """Each image's states, of which the last is done or failed."""

    def run_one(self, step: Step) -> State:
        """The step's state, which is done. Any error ends the run."""
