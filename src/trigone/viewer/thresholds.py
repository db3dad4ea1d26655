"""An mIF image's thresholds: as it was measured, and as the edits now stand."""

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


def _place(session: ViewerSession, image: str, cells: Cells) -> tuple[str, str]:
    """The image's section and staining batch."""
    entry = getattr(session.plan.modalities.get("mif"), "entries", {}).get(image)
    if entry is None:
        raise InputError(f"{image} is left out of the study, so has no thresholds. Include it again first.")
    return cells.table.about.get("section", ""), entry.panel.name if entry.panel else ""


def describe_thresholds(session: ViewerSession, image: str, cells: Cells) -> dict[str, dict[str, Any]]:
    """For each marker that can have one. `measured` is None where no cell was positive, or a table brought calls."""
    if session.rows[image].modality != "mif" or session.rows[image].left_out:
        return {}
    edits, where = _edits(session), (*_place(session, image, cells), image)
    measured = cells.table.about.get("thresholds", {})
    return {
        marker: {
            "measured": measured.get(marker, {}).get("value"),
            "saved": saved.threshold if (saved := narrowest(edits, marker, *where)) else None,
            "for_image": bool(saved and saved.image),
            "batch": ", ".join(filter(None, where[:2])),
        }
        for marker in called_markers(cells.table)
        if marker in cells.table.intensities
    }


def set_threshold(
    session: ViewerSession, image: str, cells: Cells, marker: str, value: float | None, batch: bool
) -> None:
    """For the image's whole staining batch, or for it alone. None removes the edit that holds for it."""
    section, panel = _place(session, image, cells)
    if marker not in describe_thresholds(session, image, cells):
        raise InputError(f'{image} has no marker "{marker}" that is called from a threshold.')
    if value is not None:
        edit = Edit(marker, value, section, panel) if batch else Edit(marker, value, image=image)
        save_threshold(session.folder, edit, image)
        return
    if used := narrowest(_edits(session), marker, section, panel, image):
        save_threshold(session.folder, used, image, remove=True)
