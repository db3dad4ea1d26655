"""Reading back a table of results that `write_table` wrote."""

from pathlib import Path

import pandas as pd

from trigone.io.table import read_text_table


def read_stored(path: Path, *texts: str) -> pd.DataFrame:
    """The columns named in `texts` stay text whatever they hold, with "" for none. The others are floats."""
    cells = read_text_table(path, missing=False).reset_index(drop=True)
    return pd.DataFrame(
        {name: c.where(c.notna(), "") if name in texts else c.astype(float) for name, c in cells.items()}
    )
