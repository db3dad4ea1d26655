"""Reading back a table of results that `write_table` wrote."""

from pathlib import Path

import pandas as pd

from trigone.io.table import read_text_table


def read_stored(path: Path, *texts: str, keep_missing: bool = False) -> pd.DataFrame:
    """The columns named in `texts` stay text whatever they hold, and the others are floats.

    An empty text cell is "", or NaN with `keep_missing`.
    """
    cells = read_text_table(path, expect=texts, missing=False, every_row=True).reset_index(drop=True)
    columns = {}
    for name, values in cells.items():
        if name not in texts:
            columns[name] = values.astype(float)
        else:
            columns[name] = values if keep_missing else values.where(values.notna(), "")
    return pd.DataFrame(columns)
