"""For `trigone init`: whose core each acquisition is, and whether it is normal tissue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trigone.core.layout import IMAGES
from trigone.core.text import counted, listed, name_words
from trigone.io.imc.microarray import Core, read_map
from trigone.io.imc.panel import Panel
from trigone.io.sample_names import tissue_named

_SEVERAL_TISSUES = {"and", "vs", "with"}  # words in the name of a slide such as "tumour_and_normal"
TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")


@dataclass
class Found:
    """An acquisition, as `init` drafts its row."""

    path: Path
    name: str
    panel: Path | Panel | None = None  # the user's file, or what the acquisition states
    region: str = ""
    cores: Sequence[str] = ()  # the names that a TMA map may use for it
    source: str = ""  # the instrument's file
    sized: bool = True
    tissue: str = ""  # as a TMA map states it
    more: dict[str, str] = field(default_factory=dict)  # further columns of its row


def link_cores(found: Sequence[Found], files: Sequence[Path], claimed: set[Path]) -> Iterator[str]:
    """Assign acquisitions to patients from any TMA map. A core that fits several acquisitions is assigned to none."""
    cores: list[Core] = []
    for path in files:
        if path.suffix.lower() in TABLES and path.stat().st_size < 1 << 21:
            own, only_a_map = read_map(path)
            cores += own
            if only_a_map:
                claimed.add(path)
    patients: list[set[str]] = [set() for _ in found]
    ambiguous: set[int] = set()
    for core in cores:
        fitting = [
            i
            for i, each in enumerate(found)
            if core.is_called(each.cores) and core.is_in([each.source, each.path.name])
        ]
        if len(fitting) > 1:
            ambiguous.update(fitting)
        for place in fitting:
            patients[place].add(core.patient)
            found[place].tissue = core.tissue or found[place].tissue
    ambiguous.update(place for place, whose in enumerate(patients) if len(whose) > 1)
    for place, (each, whose) in enumerate(zip(found, patients, strict=True)):
        if place in ambiguous:
            each.more["exclude"] = "The microarray map does not tell whose core this is"
        elif whose:
            each.more["patient"] = min(whose)
        elif any(patients):
            each.more.setdefault("exclude", "Not in the microarray map")
    if linked := sum("patient" in each.more for each in found):
        yield f"The microarray map gave the patients of {counted(linked, 'acquisition')}."
    if ambiguous:
        names = listed(found[place].name for place in sorted(ambiguous))
        yield f'The microarray map is ambiguous for {names}. Name each core once, with its "file" if there are several.'


def exclude_normal(found: Sequence[Found]) -> Iterator[str]:
    """Exclude normal tissue, which would be pooled with the patient's tumour.

    The map counts first, then the acquisition's description, and then its file's name.
    """
    normal = []
    for each in found:
        own_names = [name for name in reversed(each.cores) if not _SEVERAL_TISSUES & {*name_words(name)}]
        stated = [tissue_named(each.tissue), *(tissue_named(name, abbreviations=False) for name in own_names)]
        if next(filter(None, stated), None) == "normal" and "exclude" not in each.more:
            each.more["exclude"] = "Normal tissue"
            normal.append(each.name)
    if normal:
        yield f"Excluded as normal tissue: {listed(normal)}. To use one, clear its exclude column in {IMAGES}."
