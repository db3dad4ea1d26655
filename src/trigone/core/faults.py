"""Turning an error in reading a file into a message that names the file, if the file can be the cause."""

import errno
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from trigone.core.errors import ImageError, TrigoneError, cause

_MACHINE_ERRNOS = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT)
_WRONG_CALL = re.compile(
    r"unexpected keyword argument|required (positional|keyword-only) argument|positional arguments? but"
)


class FileFault(TrigoneError):
    """What is wrong with a file and what to do, in words that follow its name. `reading` adds the name."""


@contextmanager
def reading(
    name: str,
    damaged: str = "is damaged or cut short ({}). Copy it again.",
    error: type[TrigoneError] = ImageError,
) -> Iterator[None]:
    """Raise `error`, starting with `name`, for a `FileFault` or a library's error. `damaged` quotes the latter."""
    try:
        yield
    except FileFault as fault:
        raise error(f"{name} {fault}") from fault
    except TrigoneError:
        raise
    except Exception as damage:  # each library has its own errors for a damaged file
        if "out of memory" in str(damage):  # as pandas' parser says it; no file is to blame
            raise MemoryError from damage
        if not may_be_damage(damage):
            raise
        raise error(f"{name} {damaged.format(cause(damage))}") from damage


def may_be_damage(error: BaseException) -> bool:
    """Whether a damaged file could have caused an error that was raised while it was read.

    No file's content exhausts the machine, breaks an import, or makes code use a name or an argument that does not
    exist. Libraries pass such errors on as others, so their causes count too.
    """
    while_importing = any(frame.f_code.co_name == "<module>" for frame, _ in traceback.walk_tb(error.__traceback__))
    in_machine = isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _MACHINE_ERRNOS)
    in_code = (
        type(error) is NameError
        or (isinstance(error, AttributeError) and isinstance(error.obj, ModuleType))
        or (isinstance(error, TypeError) and bool(_WRONG_CALL.search(str(error))))
    )
    if isinstance(error, ImportError) or while_importing or in_machine or in_code:
        return False
    return error.__cause__ is None or may_be_damage(error.__cause__)


def require_file(path: Path) -> None:
    if not path.is_file():
        raise FileFault("is missing, or is not a file. Correct its path.")
