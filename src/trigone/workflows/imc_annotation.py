"""Writing a draft of the annotation file."""

from pathlib import Path
from typing import Any

import pandas as pd

from trigone.core.progress import Progress
from trigone.io.table import write_table


def write_draft(*, out: Path, progress: Progress, table: pd.DataFrame, path: Path, wanted: str) -> dict[str, Any]:
    """Write `table` at `path`, among the user's edits. A file that is there moves to `earlier/` beside it.

    `wanted` is new for each call, so that the step runs whenever it is asked for.
    """
    if path.exists():
        (earlier := path.parent / "earlier").mkdir(exist_ok=True)
        path.rename(earlier / f"{path.stem}.{wanted}{path.suffix}")
    write_table(table, path)
    return {}
