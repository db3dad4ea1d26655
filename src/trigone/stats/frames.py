"""Short ways into and out of pandas, whose usual ones take as long as a whole Cox fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

if int(pd.__version__.split(".")[0]) >= 3:
    from pandas.api.internals import create_dataframe_from_blocks as _from_blocks
else:  # what that function does, by the route that pyarrow takes on pandas 2
    from pandas.core.internals import BlockManager
    from pandas.core.internals.blocks import BlockPlacement, new_block_2d

    def _from_blocks(blocks: list, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
        parts = tuple(new_block_2d(values, BlockPlacement(places)) for values, places in blocks)
        return pd.DataFrame._from_mgr(BlockManager(parts, [columns, index], verify_integrity=False), [columns, index])


def labelled(names: Sequence[str], values: Sequence[tuple], notes: Sequence[str], columns: pd.Index) -> pd.DataFrame:
    """A table whose first column is `names`, whose last is `notes`, and whose rows between them are `values`."""
    last = len(columns) - 1
    text = np.array([names, notes], dtype=object), np.array([0, last], dtype=np.intp)
    floats = np.array(values, dtype=float).T, np.arange(1, last)
    return _from_blocks([text, floats], pd.RangeIndex(len(names)), columns.view())


def values_of(table: pd.DataFrame, name: str) -> Any:
    """A column's array, to be read only, without making a series of it."""
    place, read = table.columns.get_loc(name), getattr(table, "_get_column_array", None)
    return read(place) if read and isinstance(place, int) else table[name]
