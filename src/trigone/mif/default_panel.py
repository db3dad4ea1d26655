"""Panels and sections proposed from what files call their channels and their cells."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from trigone.io.cell_tables.layouts import header_key
from trigone.mif.markers import CHECKPOINT, EPITHELIAL, LINEAGE, NUCLEAR, marker_name, role_of, slug
from trigone.mif.panel import Marker, Panel

MOST_TYPES = 40


@dataclass(frozen=True)
class AvailableChannels:
    """What a file has, from which markers can be called."""

    channels: tuple[str, ...]  # of an image; of a table, its intensities and its columns of calls
    is_table: bool = False
    called: tuple[str, ...] = ()  # the channels that come with calls
    typed: tuple[str, ...] = ()  # markers that the cells' types name
    types: tuple[str, ...] = ()
    has_types: bool = False  # whether it has the column, which is blank where QuPath classified no cell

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
        """What tells one panel from another. Cell types do not, since an image may lack some."""
        return frozenset(header_key(name) for name in self.channels if role_of(marker_name(name)) != NUCLEAR)


def propose_panel(offers: Sequence[AvailableChannels]) -> Panel:
    """A panel for files of one kind. A table's own calls or types are preferred to its intensities."""
    first = max(offers, key=lambda offer: (len(offer.markers), len(offer.channels), not offer.is_table))
    typed = list({header_key(name): name for offer in offers for name in offer.typed}.values())
    if typed:  # QuPath's classes may also say which cells are tumour, as in "Tumor: PD-L1"
        parts = (part.strip() for offer in offers for name in offer.types for part in name.split(":"))
        typed += [part for part in dict.fromkeys(parts) if role_of(part) == EPITHELIAL and part[-1] not in "+-"]
    types = typed or ([] if first.called else list(dict.fromkeys(name for offer in offers for name in offer.types)))
    by_type = {header_key(name): name for name in types if role_of(name)}
    markers = []
    for channel in first.channels:
        name = marker_name(channel)
        role = role_of(name) or NUCLEAR * (len(first.channels) == 1 and not first.is_table)
        if own := by_type.pop(header_key(name), None):
            markers.append(Marker(channel, name, role, types=(own,)))
        else:
            uncalled = role != NUCLEAR and (types or first.called) and channel not in first.called
            markers.append(Marker(channel, name if role_of(name) else channel, "" if uncalled else role))
    markers += [Marker("", name, role_of(name), types=(name,)) for name in by_type.values()]
    return Panel(tuple(_without_rivals(markers)))


def _without_rivals(markers: Sequence[Marker]) -> list[Marker]:
    """One marker is the epithelial one, and one the checkpoint: PD-L1, if it is there. No name occurs twice."""
    keratins = sorted((m for m in markers if m.role == EPITHELIAL), key=lambda m: "k" not in m.name.casefold())
    checkpoints = sorted(
        (m for m in markers if m.role == CHECKPOINT), key=lambda m: header_key(m.name) not in ("pdl1", "cd274")
    )
    names = Counter(slug(marker.name).casefold() for marker in markers)
    return [
        replace(
            marker,
            role=LINEAGE if marker in (*keratins[1:], *checkpoints[1:]) else marker.role,
            name=marker.channel or marker.name if names[slug(marker.name).casefold()] > 1 else marker.name,
        )
        for marker in markers
    ]


def section_name(panel: Panel) -> str:
    return "".join(map(slug, panel.having(LINEAGE)[:2]))


def propose_sections(offers: Mapping[str, AvailableChannels], named: str = "") -> dict[str, tuple[str, Panel]]:
    """Each image's section and panel. One set of markers makes one section, and so do images all `named` alike.

    An image with only some of a commoner set's markers joins that set, so that what it lacks is reported.
    """
    counts = Counter(offer.markers for offer in offers.values())
    groups: dict[frozenset[str], list[str]] = {}
    for name, offer in offers.items():
        fuller = [each for each in counts if each >= offer.markers and counts[each] >= counts[offer.markers]]
        groups.setdefault(max(fuller, key=lambda each: (counts[each], len(each))), []).append(name)
    if groups and (named or len(groups) == 1):
        return dict.fromkeys(offers, (named, propose_panel([offers[name] for name in max(groups.values(), key=len)])))
    proposed: dict[str, tuple[str, Panel]] = {}
    taken: list[str] = []
    for names in groups.values():
        panel = propose_panel([offers[name] for name in names])
        section = section_name(panel)
        taken.append(f"{section or 'section'}{len(taken) + 1}" if section in ("", *taken) else section)
        proposed |= dict.fromkeys(names, (taken[-1], panel))
    return proposed


def follow_sections(
    offers: Mapping[str, AvailableChannels], leading: Mapping[str, AvailableChannels], named: str = ""
) -> dict[str, tuple[str, Panel]]:
    """`propose_sections` for the `leading` images. Each other one has no say, and joins those most like it."""
    proposed = propose_sections(leading, named)
    by_markers = {offer.markers: proposed[name] for name, offer in leading.items()}

    def nearest(markers: frozenset[str]) -> tuple[str, Panel]:
        return by_markers[max(by_markers, key=lambda each: (len(each & markers), -len(each)))]

    return {name: proposed.get(name) or nearest(offer.markers) for name, offer in offers.items()}
