"""The TXT file that the instrument writes for each region: a row for each pixel."""

import re
from functools import partial

import numpy as np
import pandas as pd

from trigone.core import limits
from trigone.io.imc.acquisition import Acquisition, Planes, blank_planes, place_records
from trigone.io.imc.members import Member
from trigone.io.packed import Bounds, Metered

MPP = 1.0  # the Hyperion's step, which these files do not state
_FIRST_COLUMNS = ["Start_push", "End_push", "Pushes_duration", "X", "Y", "Z"]
_CHANNEL = re.compile(r"(.*)\(([A-Za-z]+\d+)\D*\)")


def is_imc_txt(member: Member) -> bool:
    return member.suffix == ".txt" and _header(member)[:6] == _FIRST_COLUMNS


def txt_acquisition(member: Member) -> Acquisition:
    """Raises ValueError if the header is not the instrument's."""
    limits.IMC_TEXT.check(member.size)
    header = _header(member)
    columns = [found for found in map(_CHANNEL.fullmatch, header[6:]) if found]
    if header[:6] != _FIRST_COLUMNS or not 0 < len(columns) == len(header) - 6:
        raise ValueError(f"its header is not {', '.join(_FIRST_COLUMNS)} and channels such as CD3(Er170Di), with tabs")
    channels, labels = (tuple(column[group] for column in columns) for group in (2, 1))
    name = member.file
    return Acquisition(name.stem, name.name, channels, labels, MPP, partial(_read, member, len(header)))


def _header(member: Member) -> list[str]:
    with member.open() as stream:
        stream.seek(0)
        return stream.readline(1 << 16).decode("utf-8-sig", "replace").rstrip().split("\t")


def _read(member: Member, columns: int) -> Planes:
    with member.open() as stream:
        stream.seek(0)
        options = {"usecols": range(3, columns), "dtype": np.float32, "index_col": False, "encoding_errors": "replace"}
        metered = Metered(stream, Bounds(values=limits.IMC_VALUES, columns=columns - 6))
        records = pd.read_csv(metered, sep="\t", **options).to_numpy()
    records = records[~np.isnan(records).any(axis=1)]  # such as the last row of a file that was cut short
    width, height = (int(side) + 1 for side in records[:, :2].max(axis=0, initial=0))
    planes = blank_planes(columns - 6, height, width, len(records))
    place_records(planes, records)
    return planes
