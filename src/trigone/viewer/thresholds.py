"""An mIF image's thresholds: those that the last run used, and those saved as edits."""

from typing import Any

from trigone.core.cell_table import called_markers
from trigone.core.errors import InputError
from trigone.core.layout import EDITS
from trigone.mif.edits import save_threshold
from trigone.mif.thresholds import EDITS_FILE, Edit, narrowest, read_edits
from trigone.viewer.cells import Cells
from trigone.viewer.session import ViewerSession


def _edits(session: ViewerSession) -> list[Edit]:
    return read_edits(session.folder / EDITS / EDITS_FILE)


def _section_and_batch(session: ViewerSession, image: str, cells: Cells) -> tuple[str, str]:
    """The image's section and staining batch."""
    entry = getattr(session.plan.modalities.get("mif"), "entries", {}).get(image)
    if entry is None:
        raise InputError(f"{image} is excluded from the study, so it has no thresholds. Include it again first.")
    return cells.table.about.get("section", ""), entry.panel.name if entry.panel else ""


def describe_thresholds(session: ViewerSession, image: str, cells: Cells) -> dict[str, dict[str, Any]]:
    """The thresholds of each marker that can have one.

    `measured` is None if no cell was positive, or if a cell table already classified the cells.
    """
    if session.rows[image].modality != "mif" or session.rows[image].left_out:
        return {}
    edits = _edits(session)
    section, panel = _section_and_batch(session, image, cells)
    measured = cells.table.about.get("thresholds", {})
    thresholds = {}
    for marker in called_markers(cells.table):
        if marker not in cells.table.intensities:
            continue
        saved = narrowest(edits, marker, section, panel, image)
        thresholds[marker] = {
            "measured": measured.get(marker, {}).get("value"),
            "saved": saved.threshold if saved else None,
            "for_image": bool(saved and saved.image),
            "batch": ", ".join(name for name in (section, panel) if name),
        }
    return thresholds


def set_threshold(
    session: ViewerSession, image: str, cells: Cells, marker: str, value: float | None, batch: bool
) -> None:
    """Save a threshold for the image or for its whole staining batch. None removes the edit that applies to it."""
    section, panel = _section_and_batch(session, image, cells)
    if marker not in describe_thresholds(session, image, cells):
        raise InputError(f'{image} has no marker "{marker}" that is classified by a threshold.')
    if value is not None:
        edit = Edit(marker, value, section, panel) if batch else Edit(marker, value, image=image)
        save_threshold(session.folder, edit, image)
        return
    if used := narrowest(_edits(session), marker, section, panel, image):
        save_threshold(session.folder, used, image, remove=True)
