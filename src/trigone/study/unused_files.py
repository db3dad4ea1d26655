"""Telling the user which files `init` passed over, and what to do with them."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from trigone.core.faults import UNREAD_FORMATS
from trigone.core.layout import IMAGES, SETTINGS
from trigone.core.text import counted, listed
from trigone.io import table

_OTHER_IMAGES = (".jp2", ".gif", *UNREAD_FORMATS)
_OTHER_DATA = (".sas7bdat", ".xpt", ".rds", ".rdata", ".rda", ".parquet", ".feather", ".numbers", ".mat")
_NOT_DATA = re.compile(r"~\$|readme|licen[cs]e|splits\.csv$|images\.csv$", re.IGNORECASE)

# The file that would name them, their suffixes, what they are, and why they are not used.
_KINDS = (
    (
        SETTINGS,
        (*table.SUFFIXES, ".gz", ".h5ad"),
        "table",
        f"To use a table, name it in [clinical], [features] or [rna] of {SETTINGS}.",
    ),
    (SETTINGS, _OTHER_DATA, "data file", "Trigone cannot read this format; export the data as CSV."),
    (IMAGES, _OTHER_IMAGES, "image", "Trigone cannot read this format; export the images as OME-TIFF."),
    (IMAGES, (".h5",), "feature file", f"Feature files are listed only if there is no slide; add them to {IMAGES}."),
    (IMAGES, (".geojson",), "annotation file", f"Name each in the annotations column of {IMAGES}."),
)


def unused_file_notes(folder: Path, files: Iterable[Path], drafted: Collection[str]) -> Iterator[str]:
    """Yield a note for each kind of data among `files` that belongs in one of the `drafted` files of the study."""
    candidates = [path for path in files if not _NOT_DATA.match(path.name)]
    for belongs_in, suffixes, kind, reason in _KINDS:
        paths = [path.relative_to(folder).as_posix() for path in candidates if _suffix(path) in suffixes]
        if paths and belongs_in in drafted:
            yield not_used(paths, kind, reason)


def _suffix(path: Path) -> str:
    """The suffix, which for GeoJSON is the same whether or not it is compressed."""
    return ".geojson" if ".geojson" in path.name.lower() else path.suffix.lower()


def not_used(paths: list[str], kind: str, reason: str) -> str:
    """A note that names a few of `paths`, and counts the rest."""
    return f"Not used: {counted(len(paths), kind)} ({listed(paths, 3)}). {reason}"
