"""Matching the planes of an acquisition to the markers of the panel."""

import re
from collections.abc import Sequence

from trigone.core.errors import ImageError
from trigone.core.text import listed, quoted
from trigone.imc.markers import are_different, find_marker, is_spelling, marker_in, marker_key
from trigone.io.imc.acquisition import Acquisition
from trigone.io.imc.panel import Channel, Panel
from trigone.io.imc.plane_names import is_placeholder
from trigone.io.imc.stack import metal_in

_ADVICE = "Give this image its own panel in the panel column of images.csv"


def plane_channels(acquisition: Acquisition, panel: Panel) -> tuple[str, ...]:
    """The panel's name for the channel of each plane, or the file's own for one that the panel lacks.

    Planes are matched by name. If the named ones keep to the panel's order, the others are taken in that order too,
    provided that each has no name, or another spelling of its row's.
    """
    found = named_rows(acquisition, panel)
    unnamed = [row is None and is_placeholder(name) for row, name in zip(found, acquisition.channels, strict=True)]
    for rows in (panel.kept, panel.rows):  # steinbock writes the kept ones
        if len(rows) == len(found) and all(map(_may_be, rows, found, acquisition.channels)):
            return tuple(row.channel for row in rows)
    if not all(unnamed):
        return tuple(row.channel if row else name for row, name in zip(found, acquisition.channels, strict=True))
    raise ImageError(
        f"{acquisition.file} has {len(acquisition.channels)} unnamed planes, but the panel has {len(panel.rows)} rows "
        f"and keeps {len(panel.kept)}. {_ADVICE}, with a row for each plane."
    )


def _may_be(row: Channel, found: Channel | None, name: str) -> bool:
    """Whether the plane of this `name` may be the panel's `row`. `found` is the row that the name matches."""
    if found:
        return found == row
    return is_placeholder(name) or (not metal_in(name) and is_spelling(name, row.name))


def named_rows(acquisition: Acquisition, panel: Panel) -> list[Channel | None]:
    """The panel's row for each plane: by its channel or metal, or by its marker where either gives no metal."""
    by_channel = {row.channel: row for row in panel.rows}
    by_metal = {metal_in(row.channel): row for row in panel.rows if metal_in(row.channel)}
    by_name = {row.name: row for row in (*panel.rows, *panel.kept)}
    without_metal = {name: row for name, row in by_name.items() if not metal_in(row.channel)}
    shared = _shared_start(acquisition.labels)
    found = []
    for channel, label in zip(acquisition.channels, acquisition.labels, strict=True):
        marker = marker_in(re.sub(r" \(\d+\)$", "", label.removeprefix(shared)))  # MIBItiff adds the mass
        others = without_metal if metal_in(channel) else by_name
        tries = [(channel, by_channel), (channel, by_metal), (channel, by_name), (label, others), (marker, others)]
        matches = (rows[key] for name, rows in tries if name and (key := find_marker(name, rows)))
        found.append(next(matches, None))
    return found


def _shared_start(labels: Sequence[str]) -> str:
    """The words with which all the labels start, such as "core7_" of "core7_CD3" and "core7_CD8"."""
    starts = (labels[0][: found.end()] for found in re.finditer("[_ ]", labels[0])) if labels else ()
    return max((start for start in starts if all(label.startswith(start) for label in labels)), key=len, default="")


def marker_planes(acquisition: Acquisition, panel: Panel, markers: Sequence[str]) -> list[int]:
    """The plane of each of the study's `markers`, by the image's own `panel`."""
    channels = plane_channels(acquisition, panel)
    rows = {marker_key(row.name): row for row in panel.kept}
    if absent := [marker for marker in markers if marker_key(marker) not in rows]:
        raise ImageError(
            f"The panel of {acquisition.file} lacks {listed(absent)}. Name markers alike in every panel, or set their "
            "keep to 0 in the study's."
        )
    exact = {row.name: row for row in panel.kept}  # "PD-1" and "PD1" may be two clones
    wanted = [exact.get(marker) or rows[marker_key(marker)] for marker in markers]
    if shared := [marker for marker, row in zip(markers, wanted, strict=True) if wanted.count(row) > 1]:
        raise ImageError(f"The panel of {acquisition.file} has one row for {listed(shared)}. Give each its own.")
    if absent := [f"{row.name} ({row.channel})" for row in wanted if row.channel not in channels]:
        known = {row.channel for row in panel.rows}
        others = quoted(channel or "(no name)" for channel in channels if channel not in known)
        besides = f" Its other planes are {others}; the panel's channel column can name them." if others else ""
        raise ImageError(
            f"{acquisition.file} has no channel for {listed(absent)}.{besides} {_ADVICE}, or set their keep to 0."
        )
    if twice := [row.channel for row in wanted if channels.count(row.channel) > 1]:
        raise ImageError(f"{acquisition.file} has several planes called {listed(twice)}. Give each its own name.")
    planes = [channels.index(row.channel) for row in wanted]
    _refuse_moved(acquisition, wanted, planes)
    return planes


def label_conflict(file: str, markers: Sequence[str], labels: Sequence[str]) -> str:
    """What is wrong if a file labels the planes of the study's `markers` as surely other markers; or else ""."""
    pairs = zip(markers, labels, strict=True)
    conflicts = listed(f'{marker} as "{label}"' for marker, label in pairs if are_different(marker, label))
    if not conflicts:
        return ""
    return (
        f"{file} labels the channel of {conflicts}. Correct the panel. If the labels are wrong, confirm the panel by "
        "naming it in this image's panel column of images.csv."
    )


def _refuse_moved(acquisition: Acquisition, wanted: Sequence[Channel], planes: Sequence[int]) -> None:
    """Raise if the file's own labels put a marker on another metal, since it would be measured under the wrong name."""
    labels = [marker_key(marker_in(label)) for label in acquisition.labels]
    for row, plane in zip(wanted, planes, strict=True):
        name = marker_key(row.name)
        if name in labels and labels[plane] != name:
            raise ImageError(
                f"{acquisition.file} has {row.name} on {acquisition.channels[labels.index(name)]}, but the panel has "
                f"it on {row.channel}. {_ADVICE}, or correct the panel."
            )
