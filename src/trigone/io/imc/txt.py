"""The TXT file that the instrument writes for each region: a row for each pixel."""

import csv
import re
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from trigone.core import limits
from trigone.core.faults import FileFault
from trigone.io.imc.acquisition import Acquisition, Planes, blank_planes, place_records
from trigone.io.imc.members import Member
from trigone.io.packed import Bounds, Metered
from trigone.io.text import as_utf8

MPP = 1.0  # the Hyperion's step, which these files do not state
_FIRST_COLUMNS = ["Start_push", "End_push", "Pushes_duration", "X", "Y", "Z"]
_CHANNEL = re.compile(r"(.*)\(([A-Za-z]+\d+)\D*\)")


def is_imc_txt(member: Member) -> bool:
    with suppress(FileFault):  # it is not text
        return member.suffix == ".txt" and _header(member)[0][:6] == _FIRST_COLUMNS
    return False


def txt_acquisition(member: Member) -> Acquisition:
    """Raises a `FileFault` if the header is not the instrument's."""
    limits.IMC_TEXT.check(member.size)
    header, separator = _header(member)
    columns = [found for found in map(_CHANNEL.fullmatch, header[6:]) if found]
    if header[:6] != _FIRST_COLUMNS or not 0 < len(columns) == len(header) - 6:
        raise FileFault(
            f"does not start with the instrument's header: {', '.join(_FIRST_COLUMNS)} and channels such as "
            "CD3(Er170Di). Give the file as the instrument wrote it."
        )
    channels, labels = (tuple(column[group] for column in columns) for group in (2, 1))
    name = member.file
    return Acquisition(name.stem, name.name, channels, labels, MPP, partial(_read, member, len(header), separator))


def _header(member: Member) -> tuple[list[str], str]:
    """The columns and their separator, which is a tab unless a spreadsheet has saved the file."""
    with member.open() as stream:
        stream.seek(0)
        line = next(iter(as_utf8(stream).readline(1 << 16).splitlines()), b"").decode(errors="ignore")
    separator = next((mark for mark in "\t;," if mark in line), "\t")
    return [name.strip() for name in next(csv.reader([line.rstrip(f"{separator} ")], delimiter=separator))], separator


def _read(member: Member, columns: int, separator: str) -> Planes:
    with member.open() as stream:
        stream.seek(0)
        rows = as_utf8(stream).read(1 << 18).splitlines()[1:]
        decimal = "," if separator != "," and not any(b"." in row for row in rows) and b"," in b"".join(rows) else "."
        stream.seek(0)
        options = {"usecols": range(3, columns), "dtype": np.float32, "index_col": False, "decimal": decimal}
        metered = Metered(as_utf8(stream), Bounds(values=limits.IMC_VALUES, columns=columns - 6))
        records = pd.read_csv(metered, sep=separator, **options).to_numpy()
    records = records[~np.isnan(records).any(axis=1)]  # such as the last row of a file that was cut short
    width, height = (int(side) + 1 for side in records[:, :2].max(axis=0, initial=0))
    planes = blank_planes(columns - 6, height, width, len(records))
    place_records(planes, records)
    return planes
