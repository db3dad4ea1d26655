"""A frozen model's `training.json`: digests by which its training patients are recognised in any folder.

No identifier and no outcome enters a digest. Inputs enter only in groups of values that are precise enough for no other
patient to share them by chance, so a few coarse values such as age and stage never identify anybody.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
import xxhash
from pydantic import BaseModel, ValidationError

from trigone.core import limits
from trigone.core.errors import ModelError
from trigone.core.faults import reading

TRAINING = "training.json"
MARGIN_BITS = 20  # another patient matches a group of values by chance less than once in a million times
_AMPLE_BITS = 48  # a group of columns ends here, so that one corrected value spoils only one group
_GROUPS_PER_INPUT, _MOST_COLUMNS = 3, 30
_DIGITS = 6  # significant digits, which survive a spreadsheet
_FEW_VALUES, _ENOUGH_TO_TIE = 10, 30
_MOST_BITS = 18  # of one value, so that one measurement and an age are never enough


@dataclass(frozen=True)
class ImageContent:
    """The digest of an image's files. `part` tells apart the images that share them, such as a microarray's cores."""

    patient: str
    files: str
    part: str
    is_shared: bool  # whether the files may hold other patients too

    @property
    def digests(self) -> tuple[str, str]:
        """Of the whole files, and of this part of them."""
        return _digest(self.files), _digest(f"{self.files} {self.part}")


class Group(BaseModel):
    """Some columns of the inputs, and the digests of the training patients' values in them."""

    columns: list[str]
    digests: list[str]


class Fingerprints(BaseModel):
    """The contents of `training.json`. Each list is sorted, so nothing links one patient's digests."""

    format: Literal[1] = 1
    cohorts: list[str]  # the digest of the development cohort, for the endpoint of each of the model's parts
    patients: int
    recognisable: int  # the patients who have any digest
    images: list[str]
    groups: list[Group]

    @classmethod
    def of(cls, cohorts: Sequence[str], tables: Sequence[pd.DataFrame], images: Sequence[ImageContent]) -> Self:
        """`tables` and `images` hold the training patients alone."""
        of_images = set()
        for image in images:
            whole, part = image.digests
            of_images.add(part if image.is_shared else whole)
        known = {image.patient for image in images}
        everyone = known.union(*(table.dropna(how="all").index for table in tables))
        needed = math.log2(max(len(everyone), 1)) + MARGIN_BITS
        numbers, groups = _numbers(tables), []
        for bits in _groups(tables):
            digests = _row_digests(numbers.loc[bits.index, bits.columns])[bits.sum(axis="columns") >= needed]
            shared = digests.duplicated(keep=False)
            if len(digests) and shared.mean() <= 0.05:  # more would show that the columns repeat each other
                groups.append(Group(columns=list(bits.columns), digests=sorted(digests[~shared])))
                known.update(digests.index[~shared])
        return cls(
            cohorts=list(cohorts),
            patients=len(everyone),
            recognisable=len(known),
            images=sorted(of_images),
            groups=groups,
        )

    def by_images(self, images: Sequence[ImageContent]) -> set[str]:
        stored = set(self.images)
        return {image.patient for image in images if stored.intersection(image.digests)}

    def by_inputs(self, tables: Sequence[pd.DataFrame]) -> set[str]:
        numbers, found = _numbers(tables), set()
        for group in self.groups:
            digests = _row_digests(numbers.reindex(columns=group.columns))
            found.update(digests.index[digests.isin(group.digests)])
        return found

    def comparable(self, tables: Sequence[pd.DataFrame], images: Sequence[ImageContent]) -> set[str]:
        """The patients who have an image, or most values of some group, so could be recognised."""
        numbers = _numbers(tables)
        found = {image.patient for image in images} if self.images else set()
        for group in self.groups:
            found.update(numbers.index[numbers.reindex(columns=group.columns).notna().mean(axis="columns") > 0.5])
        return found


def read_fingerprints(model: Path, cohort: str) -> Fingerprints | None:
    """None for a model that has none, as is so before release 0.5. `cohort` is the digest in its configuration."""
    if not (path := model / TRAINING).exists():
        return None
    with reading(f"The {TRAINING} of the model {model.name}", error=ModelError):
        limits.MODEL_CONFIG.check(path.stat().st_size)
    try:
        found = Fingerprints.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ModelError(f"The model {model} has a damaged {TRAINING}. Copy it again.") from error
    if cohort not in found.cohorts:
        raise ModelError(f"The {TRAINING} in {model} is another model's. Copy the model again, into an empty folder.")
    return found


def bits_of(values: pd.Series) -> pd.Series:
    """How many bits each value says about who the patient is: −log₂ of the chance that another patient has it too.

    Missing values, common values such as 0, and a column with few values count for nothing.
    """
    rounded = values.dropna().map(lambda value: float(_text(value)))
    counts = rounded.value_counts()
    rare = counts[counts <= max(2, 0.05 * len(rounded))]
    if len(rare) < _FEW_VALUES:
        return pd.Series(0.0, values.index)
    points = rare.index.to_numpy()
    low, high = np.quantile(points, [0.25, 0.75])
    steps = 10.0 ** np.arange(12, -13, -1)
    step = next((each for each in steps if np.allclose(points / each, np.round(points / each), 1e-9, 0)), steps[-1])
    distinct = min(2.5 * (high - low) / step, 2**_MOST_BITS)  # the effective number of values
    # Values such as 3/11 are coarser than their digits suggest. Ties show that, unless there are too few patients.
    pairs, ties = rare.sum() * (rare.sum() - 1) / 2, (rare * (rare - 1)).sum() / 2
    if ties or rare.sum() < _ENOUGH_TO_TIE:
        distinct = min(distinct, pairs / max(ties, 1))
    return (math.log2(max(distinct, 1)) * rounded.isin(points)).reindex(values.index, fill_value=0.0)


def _groups(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Each group's bits, by patient and column. The columns that the tables have left over also form one together."""
    groups = [list(islice(_groups_of(table), _GROUPS_PER_INPUT)) for table in tables]
    rest = [name for own in groups for group in own if _bits(group) < _AMPLE_BITS for name in group]
    together = islice(_groups_of(_numbers(tables)[list(dict.fromkeys(rest))]), 1)
    return list({tuple(group): group for group in chain(*groups, together)}.values())


def _groups_of(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield groups of the columns, in their order. One that only repeats another, as its logarithm does, is skipped."""
    group, ranks = pd.DataFrame(index=table.index), pd.DataFrame(index=table.index)
    for name, values in table.select_dtypes("number").items():
        if values.nunique() < _FEW_VALUES or not (bits := bits_of(values)).any():
            continue
        ranks[name] = values.rank()
        if (ranks.corr()[name].drop(name).abs() > 0.999).any():
            del ranks[name]
            continue
        group[name] = bits
        if _bits(group) >= _AMPLE_BITS or len(group.columns) == _MOST_COLUMNS:
            yield group
            group, ranks = pd.DataFrame(index=table.index), pd.DataFrame(index=table.index)
    if len(group.columns):
        yield group


def _bits(group: pd.DataFrame) -> float:
    return float(group.mean().sum())


def _numbers(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, axis="columns").select_dtypes("number") if tables else pd.DataFrame()
    return table.loc[:, ~table.columns.duplicated()]


def _row_digests(table: pd.DataFrame) -> pd.Series:
    rows = table.to_numpy(float).tolist()
    return pd.Series([_digest(" ".join(map(_text, row))) for row in rows], table.index, object)


def _text(value: float) -> str:
    return f"{value:z.{_DIGITS}g}"


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())
