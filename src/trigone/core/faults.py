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
_NOT_SUPPORTED = re.compile(r"unsupported|not (yet |currently )?(supported|implemented)", re.IGNORECASE)
_ALSO_SAID_OF_DAMAGE = re.compile(r"unsupported (operand|or missing|marker|JPEG process)", re.IGNORECASE)
_LACKING = "uses something that Trigone does not support ({}). Save or export it again with the usual options."

TO_OME_TIFF = "Export it as OME-TIFF from the scanner's software, or convert it with QuPath or Bio-Formats."
# Some of these are TIFF files whose pages are only previews, so a reader must not be left to try them.
UNREAD_FORMATS = {
    ".isyntax": "Philips' iSyntax format",
    ".i2syntax": "Philips' iSyntax format",
    ".vsi": "Olympus' VSI format",
    ".oir": "Olympus' OIR format",
    ".oib": "Olympus' OIB format",
    ".nd2": "Nikon's ND2 format",
    ".lif": "Leica's LIF format",
    ".zvi": "Zeiss' ZVI format",
    ".im3": "Akoya's IM3 format",
    ".ims": "the Imaris format",
    ".mds": "Motic's MDS format",
    ".mdsx": "Motic's MDSX format",
}


class FileFault(TrigoneError):
    """What is wrong with a file and what to do, in words that follow its name. `reading` adds the name."""


def unsupported(what: str, advice: str = TO_OME_TIFF) -> FileFault:
    """The fault of a sound file that uses `what`, such as "JBIG compression". Copying it again would not help."""
    return FileFault(f"uses {what}, which Trigone does not support. {advice}")


@contextmanager
def reading(
    name: str,
    damaged: str = "is damaged or cut short ({}). Copy it again.",
    error: type[TrigoneError] = ImageError,
) -> Iterator[None]:
    """Raise `error`, starting with `name`, for a `FileFault` or a library's error. `damaged` quotes the latter.

    If the library says that it does not support something in the file, the file is not called damaged.
    """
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
        if is_lack_of_support(damage):
            raise error(f"{name} {_LACKING.format(cause(damage))}") from damage
        raise error(f"{name} {damaged.format(cause(damage))}") from damage


def is_lack_of_support(error: BaseException) -> bool:
    """Whether a library's error says that it met something that it does not support."""
    said = str(error)
    is_said = bool(_NOT_SUPPORTED.search(said)) and not _ALSO_SAID_OF_DAMAGE.search(said)
    return isinstance(error, NotImplementedError) or is_said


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
    """Raise a `FileFault` unless the file exists, and is in none of the `UNREAD_FORMATS`."""
    if not path.is_file():
        raise FileFault("is missing, or is not a file. Correct its path.")
    if known := UNREAD_FORMATS.get(path.suffix.lower()):
        raise unsupported(known)
