"""Matching the planes of an acquisition to the markers of the panel."""

from collections.abc import Sequence

from trigone.core.errors import ImageError
from trigone.core.text import listed
from trigone.imc.markers import marker_in, marker_key
from trigone.io.imc.acquisition import Acquisition
from trigone.io.imc.panel import Channel, Panel

_ADVICE = "Give this image its own panel in the panel column of images.csv"


def plane_channels(acquisition: Acquisition, panel: Panel) -> tuple[str, ...]:
    """The panel's name for the channel of each plane, or the file's own for one that the panel lacks."""
    if all(acquisition.channels):
        by_name = {marker_key(key): row.channel for row in panel.rows for key in (row.name, row.channel)}
        by_name |= {marker_key(row.channel): row.channel for row in panel.rows}
        return tuple(by_name.get(marker_key(channel), channel) for channel in acquisition.channels)
    for rows in (panel.kept, panel.rows):  # steinbock writes the kept ones
        if len(rows) == len(acquisition.channels):
            return tuple(row.channel for row in rows)
    raise ImageError(
        f"{acquisition.file} has {len(acquisition.channels)} unnamed planes, but the panel has {len(panel.rows)} rows "
        f"and keeps {len(panel.kept)}. {_ADVICE}, with a row for each plane."
    )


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
        raise ImageError(f"{acquisition.file} has no channel for {listed(absent)}. {_ADVICE}, or set their keep to 0.")
    if twice := [row.channel for row in wanted if channels.count(row.channel) > 1]:
        raise ImageError(f"{acquisition.file} has several planes called {listed(twice)}. Give each its own name.")
    planes = [channels.index(row.channel) for row in wanted]
    _refuse_moved(acquisition, wanted, planes)
    return planes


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
