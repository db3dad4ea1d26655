"""The errors that Trigone expects. A message names the file, what was found and what to do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from trigone.core.grouping import group_by_cause

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "insufficient memory", "bad_alloc")
_DISK_FULL = ("no space left on device", "disk quota exceeded")  # as libraries pass them on


class TrigoneError(Exception):
    """The base of every expected error. The command line prints its message and no traceback."""

    worker_traceback = ""  # of the error in a worker that led to this one; a run saves it in a file


class InputError(TrigoneError):
    """Problems in settings, tables or arguments. `problems` has all of them; the message groups them by cause."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(group_by_cause(self.problems))


class ImageError(TrigoneError):
    """One image cannot be measured. A run excludes it and goes on."""


class ModelError(TrigoneError):
    """A model cannot be found, loaded or run. No image is to blame, so a run stops."""


class TooFewError(TrigoneError):
    """A risk model has too little to learn from. The report says so, and the run goes on."""


class ResourceError(TrigoneError):
    """The machine ran out of memory or disk, or the folder is in use. A run stops and excludes nobody."""


class InstallationError(TrigoneError):
    """A library that a file needs is missing or does not load. A run stops and excludes nobody."""


class UnexpectedError(TrigoneError):
    """A step failed in Trigone's own code, in a library or on the device. A run stops and excludes nobody."""


def raise_if_problems(problems: Iterable[str]) -> None:
    """Raise one `InputError` with all of `problems`, if there are any."""
    if found := list(problems):
        raise InputError(*found)


def cause(error: BaseException) -> str:
    """A library's error in one short line, to quote in a message."""
    text = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= 200 else f"{text[:200]}…"


def expected(error: Exception) -> TrigoneError | None:
    """The error itself, or the `ResourceError` that it amounts to. None for one that should not happen."""
    if isinstance(error, TrigoneError):
        return error
    advice = "and run again; finished work is kept."
    if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _OUT_OF_MEMORY):
        return ResourceError(f"The machine ran out of memory. Free some {advice}")
    if (isinstance(error, OSError) and error.errno) or any(words in str(error).lower() for words in _DISK_FULL):
        return ResourceError(f"A file could not be read or written ({cause(error)}). Put that right {advice}")
    return ResourceError(f"The GPU failed ({cause(error)}). Put that right {advice}") if "CUDA" in str(error) else None


@contextmanager
def collect_problems(problems: list[str]) -> Iterator[None]:
    """Add the problems of an `InputError` or a `ModelError` that ends the block to `problems`, and go on."""
    try:
        yield
    except InputError as error:
        problems += error.problems
    except ModelError as error:
        problems.append(str(error))
