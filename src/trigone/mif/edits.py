"""Saving a threshold that was set in the viewer."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from trigone.core.layout import EDITS
from trigone.mif.panel import parse_levels
from trigone.mif.thresholds import EDITS_FILE, SCOPES, Edit
from trigone.modality.edits import change_rows, read_rows


def save_threshold(study: Path, edit: Edit, image: str, *, remove: bool = False) -> None:
    """Save `edit`, made while viewing `image`. It replaces the marker's rows for the same scope and for that image."""
    path = study / EDITS / EDITS_FILE
    scope = {key: getattr(edit, key) for key in SCOPES}

    def is_replaced(row: Mapping[str, str]) -> bool:
        same_scope = all(row[key].casefold() == scope[key].casefold() for key in SCOPES)
        return edit.is_for(row["marker"]) and (same_scope or row["image"].casefold() == image.casefold())

    def change() -> pd.DataFrame:
        rows = read_rows(path, ("marker", "threshold"), SCOPES)
        # Parse the numbers, so that the file does not end up with both decimal commas and decimal points.
        rows["threshold"] = parse_levels(rows["threshold"], f"{EDITS}/{EDITS_FILE}")
        kept = [row for row in rows.to_dict("records") if not is_replaced(row)]
        new = {"marker": edit.marker, "threshold": edit.threshold, **scope}
        return pd.DataFrame(kept if remove else [*kept, new], columns=rows.columns)

    change_rows(path, change)
