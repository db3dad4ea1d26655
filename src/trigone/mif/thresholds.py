"""One threshold for each marker and staining batch, and the user's own in `edits/thresholds.csv`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import ClassVar

from trigone.core.errors import InputError, raise_if_problems
from trigone.core.stored import KeyFields, StoredChoice
from trigone.io.cell_tables.names import marker_key
from trigone.io.table import find_column, read_text_table
from trigone.mif.levels import Levels
from trigone.mif.markers import EPITHELIAL
from trigone.mif.panel import NO_VALUE, Marker, parse_levels, require_single
from trigone.modality.edits import name_key

EDITS_FILE = "thresholds.csv"
SCOPES = ("section", "batch", "image")  # from the widest


class ThresholdSource(StoredChoice):
    """How a marker's cells were classified as positive or negative."""

    EDITED = "edits", "edited"
    PANEL = "panel", "the panel's threshold"
    RANGE = "range", "the panel's range"
    AUTOMATIC = "automatic", "automatic"
    MOSTLY_TUMOUR = "taken to be mostly tumour", "automatic, assuming mostly tumour"
    NO_POSITIVES = "no positive cells", "no positive cells found"
    CELL_TABLE = "the tables' own calls", "as classified in the cell tables"


@dataclass(frozen=True)
class Threshold:
    """A cell is positive at or above `value`; without one, no cell is. `low` to `high` is the marker's fixed range."""

    value: float | None
    source: ThresholdSource
    low: float = 0.0
    high: float = 1.0

    key_fields: ClassVar[KeyFields] = ("value", "source", "low", "high")

    @property
    def is_user_set(self) -> bool:
        return self.source in (ThresholdSource.EDITED, ThresholdSource.PANEL, ThresholdSource.RANGE)

    @property
    def normalised(self) -> float | None:
        return None if self.value is None else (self.value - self.low) / (self.high - self.low)


def fit_threshold(marker: Marker, seen: Sequence[Levels], normalised: float) -> Threshold | None:
    """The panel's threshold, or else the median over the images that have positive cells. None without any data.

    Negative images do not affect the threshold, but it is applied to them too, so their noise does not become positive.
    If all images are negative, the threshold has no value.
    """
    positive = [levels for levels in seen if levels.threshold is not None]
    low = _typical([levels.low for levels in positive or seen]) if marker.low is None else marker.low
    if marker.high is not None:
        low, high = marker.low or 0.0, marker.high
    else:  # with no positive cells, the range is wide enough for the background to look dark
        headroom = 1 if positive else 4
        high = max(_typical([each.high for each in positive or seen]) * headroom, 2 * low) or 1.0
    if marker.threshold is not None:
        return Threshold(marker.threshold, ThresholdSource.PANEL, low, high)
    if marker.high is not None:
        return Threshold(low + normalised * (high - low), ThresholdSource.RANGE, low, high)
    if positive:
        return Threshold(_typical([levels.threshold or 0 for levels in positive]), ThresholdSource.AUTOMATIC, low, high)
    solid = [levels for levels in seen if levels.if_most]
    if marker.role == EPITHELIAL and solid:
        value = _typical([levels.if_most or 0 for levels in solid])
        return Threshold(value, ThresholdSource.MOSTLY_TUMOUR, 0.0, _typical([levels.high for levels in solid]))
    return Threshold(None, ThresholdSource.NO_POSITIVES, low, high) if seen else None


def _typical(values: Sequence[float]) -> float:
    """The median, rounded so that one more patient seldom moves it."""
    return float(f"{median(values):.2g}") if values else 0.0


@dataclass(frozen=True)
class Edit:
    """A threshold that the user set, for every image or for one section, batch or image."""

    marker: str
    threshold: float
    section: str = ""
    batch: str = ""
    image: str = ""
    origin: str = field(default="", compare=False)  # for messages

    def is_for(self, marker: str) -> bool:
        return marker_key(self.marker) == marker_key(marker)

    def applies(self, marker: str, section: str, batch: str, image: str) -> bool:
        scopes = zip((self.section, self.batch, self.image), (section, batch, image), strict=True)
        return self.is_for(marker) and all(not own or is_alike(own, it) for own, it in scopes)


def is_alike(one: str, other: str) -> bool:
    """Whether two names differ at most in case, or in the Unicode form of their accents."""
    return name_key(one) == name_key(other)


def narrowest(edits: Sequence[Edit], *where: str) -> Edit | None:
    """The most specific edit that applies to `where`, which is a marker, section, batch and image."""
    fitting = (edit for edit in edits if edit.applies(*where))
    return max(fitting, key=lambda edit: (bool(edit.image), bool(edit.batch), bool(edit.section)), default=None)


def edited(threshold: Threshold | None, edits: Sequence[Edit], *where: str) -> Threshold | None:
    """The threshold after the `narrowest` edit has been applied."""
    if not (edit := narrowest(edits, *where)):
        return threshold
    if threshold is None:
        return Threshold(edit.threshold, ThresholdSource.EDITED, 0.0, 4 * abs(edit.threshold) or 1.0)
    return replace(threshold, value=edit.threshold, source=ThresholdSource.EDITED)


def read_edits(path: Path) -> list[Edit]:
    """A table of `marker` and `threshold`, and optionally `section`, `batch` and `image`. Other columns are notes."""
    if not path.exists():
        return []
    cells = read_text_table(path, expect=("marker", "threshold"), missing=False)
    name = f"{path.parent.name}/{path.name}"
    require_single(name, list(cells), ("marker", "threshold", *SCOPES))
    found = {key: find_column(cells.columns, key) for key in ("marker", "threshold", *SCOPES)}
    columns = {key: column for key, column in found.items() if column}
    if not {"marker", "threshold"} <= set(columns):
        raise InputError(f"{name} needs the columns marker and threshold.")
    values = parse_levels(cells[columns.pop("threshold")], name).dropna()
    edits: dict[tuple[str, ...], Edit] = {}
    problems = []
    for row, value in values.items():
        written = {key: cells.loc[row, column] for key, column in columns.items()}
        own = {
            key: text if isinstance(text, str) and text.casefold() not in NO_VALUE else ""
            for key, text in written.items()
        }
        edit = Edit(threshold=float(value), origin=f"{name}, row {row}", **own)
        scope = (marker_key(edit.marker), *(own.get(key, "").casefold() for key in SCOPES))
        if edits.setdefault(scope, edit).threshold != edit.threshold:
            problems.append(f"{edit.origin}: an earlier row gives {edit.marker} another threshold there. Remove one.")
    raise_if_problems(problems)
    return list(edits.values())
