"""The one step runner: it does what is out of date, in workers, and keeps one image's failure from the others."""

import queue
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from trigone.core.errors import ImageError, ResourceError, expected
from trigone.core.progress import Progress, silent
from trigone.core.threads import cores
from trigone.study.digests import Digests
from trigone.study.pool import Answer, Pool, WorkerFault
from trigone.study.step import Key, State, Step

Chain = Sequence[Step]  # each step may read what those before it wrote
_LONGEST_TASKS = ("Classifying tiles", "Encoding patches", "Finding cells")  # these move the bar of all images


def light_pool(timeout_s: float) -> Pool:
    """Workers for calls that each take one core."""
    return Pool(min(cores(), 8), timeout_s)


@contextmanager
def running_in(folder: Path, timeout_s: float, progress: Progress) -> Iterator["Runner"]:
    """A runner that has `folder` to itself."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", timeout=0), light_pool(timeout_s) as pool:
            yield Runner(Digests(folder, writable=True), pool, timeout_s, progress)
    except Timeout:
        raise ResourceError(f"Another run is writing to {folder}. Wait for it to end, or stop it.") from None
    except OSError as error:
        raise expected(error) or error from None


def chain_states(chain: Chain, digests: Digests) -> list[State]:
    """The states of a chain's steps, up to the first that is not done."""
    states: list[State] = []
    for step in chain:
        try:
            states.append(step.state(digests))
        except ImageError as error:
            states.append(State("failed", str(error)))
        if states[-1].kind != "done":
            break
    return states


@dataclass(frozen=True)
class _Started:
    step: Step
    key: Key
    draft: Path
    future: Future[Answer]


class Runner:
    """The `Work` that runs steps. `timings` lists those that really ran."""

    def __init__(self, digests: Digests, pool: Pool, timeout_s: float, progress: Progress) -> None:
        self.digests, self._pool, self._timeout_s, self._progress = digests, pool, timeout_s, progress
        self.timings: list[dict[str, Any]] = []

    def hash_files(self, files: Mapping[str, Sequence[Path]]) -> dict[str, str]:
        """Have workers hash each image's files that are not known yet. Returns the reasons why some failed."""
        failed, calls = {}, {}
        for name, paths in files.items():
            try:
                for path in paths:
                    if not self.digests.known(path) and path not in calls:
                        stamp = self.digests.stamp(path)  # before reading, so that a file still being copied is noticed
                        calls[path] = stamp, self._pool.submit("trigone.study.digests:hash_file", {"path": path})
            except ImageError as error:
                failed[name] = str(error)
        unreadable = {}
        for done, (path, (stamp, future)) in enumerate(calls.items(), 1):
            try:
                self.digests.remember(stamp, future.result().value)
            except (ImageError, WorkerFault) as error:
                unreadable[path] = failure_reason(path.name, error)
            self._progress("Hashing files", done, len(calls))
        return failed | {
            name: unreadable[path] for name, paths in files.items() for path in paths if path in unreadable
        }

    def run_one(self, step: Step) -> State:
        """Bring one step up to date. Any error ends the run."""
        if (state := step.state(self.digests)).kind == "done":
            return state
        try:
            self._finish(self._start(step, self._pool, self._progress))
        except WorkerFault as fault:
            raise WorkerFault(f"The {step.name} step {fault}.\n{fault.details}".strip()) from None
        return step.state(self.digests)

    def run_images(self, chains: Mapping[str, Chain]) -> dict[str, list[State]]:
        """Bring each image's chain up to date, or as far as it will go."""
        states = {name: chain_states(chain, self.digests) for name, chain in chains.items()}
        waiting = [name for name in chains if states[name][-1].kind != "done"]
        answered: queue.SimpleQueue[tuple[str, _Started]] = queue.SimpleQueue()
        ended = 0

        def shown(task: str, done: float, total: float) -> None:
            self._progress(task, done, total)
            if task in _LONGEST_TASKS and total:
                self._progress("Images", min(ended + done / total, len(waiting) - 0.01), len(waiting))

        def start(name: str) -> None:
            step = chains[name][len(states[name]) - 1]
            started = self._start(step, *((networks, shown) if step.runs_network else (self._pool, silent)))
            started.future.add_done_callback(lambda _: answered.put((name, started)))

        def advance(name: str, started: _Started | None) -> bool:
            """Record what a worker answered and start the image's next step. Returns whether the image has ended."""
            try:
                if started:
                    self._finish(started)
                    states[name] = chain_states(chains[name], self.digests)
                    if states[name][-1].kind == "done":
                        return True
                    if chains[name][len(states[name]) - 1] is started.step:
                        raise ImageError(f"{name} changed while it was being measured. Run again.")
                start(name)
                return False
            except (ImageError, WorkerFault) as error:
                states[name] = [State("failed", failure_reason(name, error))]
                if started:
                    started.step.record_failure(started.key, states[name][0].why)
                return True

        with Pool(1, self._timeout_s) as networks:
            ended = sum(advance(name, None) for name in waiting)
            while ended < len(waiting):
                self._progress("Images", ended, len(waiting))
                ended += advance(*answered.get())
        if waiting:
            self._progress("Images", ended, len(waiting))
        return states

    def _start(self, step: Step, pool: Pool, progress: Progress) -> _Started:
        key, draft = step.key(self.digests), step.draft_folder()
        arguments = {"out": draft, **step.arguments, **step.context}
        return _Started(step, key, draft, pool.submit(step.function, arguments, progress))

    def _finish(self, started: _Started) -> None:
        summary, seconds = started.future.result()
        started.step.commit(started.draft, started.key, summary)
        self.timings.append({"step": started.step.name, "folder": started.step.folder.name, "seconds": seconds})


def failure_reason(name: str, error: Exception) -> str:
    """Why an image failed, in a sentence that names it."""
    if isinstance(error, WorkerFault):
        return f"The reader of {name} {error}. Copy the file again, or convert it to another format."
    return str(error)
