"""Whether a failed call is an image's fault, and what is kept of one that is not."""

import re
import tempfile
import traceback
from datetime import UTC, datetime
from pathlib import Path

from trigone.core.errors import ImageError, TrigoneError, UnexpectedError

_PACKAGE = Path(__file__).parents[1]
_THREAD = re.compile(r"^(Current thread|Thread) 0x.*\n((?:  .*\n?)*)", re.MULTILINE)
_FRAME = re.compile(r'File "(.*)", line \S+ in (\S+)')


class WorkerFault(TrigoneError):
    """A call crashed, hung or raised an error that Trigone did not expect. The message follows "The step"."""

    in_reader = False  # whether it crashed or hung while a file was being read


def stopped_in_reader(dump: str, *, crashed: bool) -> bool:
    """Whether the stacks that `faulthandler` dumped show a reader at work. Of a crash, only its own thread counts."""
    threads = _THREAD.findall(dump)
    return any(_is_reading(stack) for title, stack in threads if title == "Current thread" or not crashed)


def _is_reading(stack: str) -> bool:
    """Whether the innermost of Trigone's functions is in `io`, and no library is being imported or file written."""
    frames = [(Path(file), function) for file, function in _FRAME.findall(stack)]  # the innermost first
    own = [(file, function) for file, function in frames if file.is_relative_to(_PACKAGE)]
    importing = any("importlib" in file.name for file, _ in frames)
    writing = any(function.startswith(("write_", "save_")) for _, function in own)
    return bool(own) and own[0][0].is_relative_to(_PACKAGE / "io") and not (importing or writing)


def reason_to_exclude(image: str, task: str, error: Exception) -> str:
    """Why `error` excludes an image. If the image is not to blame, this raises the error that stops the run."""
    if isinstance(error, ImageError):
        return str(error)
    if not isinstance(error, WorkerFault):
        raise error
    if error.in_reader:
        return f"The reader of {image} {error}. Copy the file again, or convert it to another format."
    raise unexpected(task, error) from None


def unexpected(task: str, fault: WorkerFault) -> UnexpectedError:
    """`task` starts a sentence, as "The report step" does."""
    error = UnexpectedError(
        f"{task} {fault}. The fault lies in the installation, the machine or Trigone itself, so no image was excluded. "
        "Finished work is kept."
    )
    error.worker_traceback = fault.worker_traceback
    return error


def keep_traceback(error: Exception, folder: Path | None = None) -> None:
    """Save the traceback of an error that its message does not explain, and name the file in the error.

    Without a `folder`, or if its disk is full, the file goes among the system's temporary files.
    """
    if not isinstance(error, TrigoneError):
        error.add_note(_save("".join(traceback.format_exception(error)), folder))
    elif error.worker_traceback:
        error.args = (f"{error} {_save(error.worker_traceback, folder)}",)
        error.worker_traceback = ""


def _save(text: str, folder: Path | None) -> str:
    prefix = f"error-{datetime.now(UTC):%Y%m%dT%H%M%S}Z-"
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", suffix=".txt", prefix=prefix, dir=folder, delete=False
        ) as file:
            file.write(text)
    except OSError:
        return _save(text, None) if folder else f"The traceback could not be saved:\n{text}"
    return f"The traceback is in {file.name}"
