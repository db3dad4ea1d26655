"""Proposing panels and sections from the names of files' channels and cell types."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from trigone.io.cell_tables.calls import unsigned_types
from trigone.io.cell_tables.names import marker_key
from trigone.mif.markers import CHECKPOINT, EPITHELIAL, LINEAGE, NUCLEAR, is_whole_cell, marker_name, role_of, slug
from trigone.mif.panel import Marker, Panel

MOST_TYPES = 40


@dataclass(frozen=True)
class AvailableChannels:
    """The channels, classifications and cell types that a file has."""

    channels: tuple[str, ...]  # of an image; of a table, its intensity and positivity columns
    is_table: bool = False
    called: tuple[str, ...] = ()  # the channels that come with a positivity column
    typed: tuple[str, ...] = ()  # markers that the cells' types name
    types: tuple[str, ...] = ()
    has_types: bool = False  # whether it has a type column, which is blank where QuPath classified no cell

    @classmethod
    def of_table(
        cls, intensities: Sequence[str], calls: Sequence[str], typed: Sequence[str], types: Sequence[object] | None
    ) -> Self:
        called = tuple(name for name in calls if name not in typed)
        channels = tuple(dict.fromkeys([*intensities, *called]))
        return cls(channels, True, called, tuple(typed), tuple(map(str, types or ()))[:MOST_TYPES], types is not None)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        lists = {key: tuple(record[key]) for key in ("channels", "called", "typed", "types")}
        return cls(is_table=record["is_table"], has_types=record["has_types"], **lists)

    @property
    def markers(self) -> frozenset[str]:
        """The markers that identify a panel. Cell types are not used, since an image may lack some."""
        return frozenset(marker_key(name) for name in self.channels if role_of(marker_name(name)) != NUCLEAR)


def propose_panel(files: Sequence[AvailableChannels]) -> Panel:
    """Propose a panel for files of one kind. A table's classifications or types are preferred to its intensities."""
    first = max(files, key=lambda file: (len(file.markers), len(file.channels), not file.is_table))
    typed = list({marker_key(name): name for file in files for name in file.typed}.values())
    types = list(dict.fromkeys(name for file in files for name in file.types))
    if typed:
        types = [*typed, *unsigned_types(types, typed)]
    elif first.called:
        types = []
    by_type = {marker_key(name): name for name in types if role_of(name)}
    of_whole_cells = {marker_name(channel) for channel in first.channels if is_whole_cell(channel)}
    markers = []
    for channel in first.channels:
        name = marker_name(channel)
        role = role_of(name)
        if name in of_whole_cells and not is_whole_cell(channel):
            markers.append(Marker(channel, channel))
            continue
        if not role and len(first.channels) == 1 and not first.is_table:
            role = NUCLEAR
        if own := by_type.pop(marker_key(name), None):
            markers.append(Marker(channel, name, role, types=(own,)))
        else:
            is_unused = role != NUCLEAR and (types or first.called) and channel not in first.called
            markers.append(Marker(channel, name if role_of(name) else channel, "" if is_unused else role))
    markers += [Marker("", name, role_of(name), types=(name,)) for name in by_type.values()]
    return Panel(tuple(_resolve_conflicts(markers)))


def _resolve_conflicts(markers: Sequence[Marker]) -> list[Marker]:
    """Keep one epithelial marker and one checkpoint (PD-L1 if present). A repeated name becomes the channel's."""
    keratins = sorted((m for m in markers if m.role == EPITHELIAL), key=lambda m: "k" not in m.name.casefold())
    checkpoints = sorted(
        (m for m in markers if m.role == CHECKPOINT), key=lambda m: marker_key(m.name) not in ("pdl1", "cd274")
    )
    names = Counter(slug(marker.name).casefold() for marker in markers)
    demoted = (*keratins[1:], *checkpoints[1:])
    taken = {"buds"}
    resolved = []
    for marker in markers:
        role = LINEAGE if marker in demoted else marker.role
        is_repeated = names[slug(marker.name).casefold()] > 1
        name = marker.channel if is_repeated and marker.channel else marker.name
        while slug(name).casefold() in taken:  # "PD-L1" and "PDL1" would share the names of their features
            name += " again"
        taken.add(slug(name).casefold())
        resolved.append(replace(marker, role=role, name=name))
    return resolved


def section_name(panel: Panel) -> str:
    return "".join(map(slug, panel.having(LINEAGE)[:2]))


def propose_sections(files: Mapping[str, AvailableChannels], named: str = "") -> dict[str, tuple[str, Panel]]:
    """Each image's section and panel. Images with one set of markers form a section, or all do if it is `named`.

    An image with only some of a commoner set's markers joins that set, so that its missing markers are reported.
    """
    counts = Counter(file.markers for file in files.values())
    groups: dict[frozenset[str], list[str]] = {}
    for name, file in files.items():
        fuller = [each for each in counts if each >= file.markers and counts[each] >= counts[file.markers]]
        groups.setdefault(max(fuller, key=lambda each: (counts[each], len(each))), []).append(name)
    if groups and (named or len(groups) == 1):
        return dict.fromkeys(files, (named, propose_panel([files[name] for name in max(groups.values(), key=len)])))
    proposed: dict[str, tuple[str, Panel]] = {}
    taken: list[str] = []
    for names in groups.values():
        panel = propose_panel([files[name] for name in names])
        section = section_name(panel)
        taken.append(f"{section or 'section'}{len(taken) + 1}" if section in ("", *taken) else section)
        proposed |= dict.fromkeys(names, (taken[-1], panel))
    return proposed


def follow_sections(
    files: Mapping[str, AvailableChannels], leading: Mapping[str, AvailableChannels], named: str = ""
) -> dict[str, tuple[str, Panel]]:
    """Propose sections from the `leading` images alone. Any other image joins the one with the closest markers."""
    proposed = propose_sections(leading, named)
    by_markers = {file.markers: proposed[name] for name, file in leading.items()}

    def nearest(markers: frozenset[str]) -> tuple[str, Panel]:
        return by_markers[max(by_markers, key=lambda each: (len(each & markers), -len(each)))]

    return {name: proposed.get(name) or nearest(file.markers) for name, file in files.items()}
