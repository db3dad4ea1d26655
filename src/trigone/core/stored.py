"""Types that mark a value as stored in users' files, so that it must not change."""

from enum import StrEnum
from typing import Self

KeyFields = tuple[str, ...]
"""A class's `key_fields`: the fields by which released versions keyed steps, in that order.

Never change the list. A new field stays out of it, and has as its default what earlier versions did.
"""


class StoredChoice(StrEnum):
    """One of a few choices, defined as `NAME = "stored value", "label"`.

    The value is in users' results and frozen models, so it must never change. The label is what people read, and may.
    """

    label: str

    def __new__(cls, value: str, label: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.label = value, label
        return member
