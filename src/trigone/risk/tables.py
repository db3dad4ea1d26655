"""Collecting rows of results into tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from trigone import stats

# Rows with the same values in these columns form one family of tests for the false discovery rate.
_FAMILIES = {"associations": ["cohort", "model"], "groups": ["cohort"], "comparisons": ["cohort"]}


class Rows:
    """Rows by table name. Every row starts with `keys`, such as its endpoint."""

    def __init__(self, **keys: Any) -> None:
        self.keys = keys
        self.rows: dict[str, list[dict]] = defaultdict(list)

    def add(self, table: str, rows: Iterable[dict] | pd.DataFrame, **keys: Any) -> None:
        records = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
        self.rows[table] += ({**self.keys, **keys, **row} for row in records)

    def table(self, name: str) -> pd.DataFrame:
        table = pd.DataFrame(self.rows[name])
        if name in _FAMILIES and len(table):
            table["fdr"] = table.groupby(_FAMILIES[name])["p"].transform(stats.fdr)
        return table

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that have any rows."""
        return {name: self.table(name) for name, rows in self.rows.items() if rows}


def joined(parts: Sequence[dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Concatenate the tables that have the same name in `parts`."""
    rows = Rows()
    for part in parts:
        for name, table in part.items():
            rows.add(name, table)
    return {name: pd.DataFrame(records) for name, records in rows.rows.items()}
