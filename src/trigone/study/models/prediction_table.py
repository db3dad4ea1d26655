"""The rows of `predictions.csv`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from trigone.study.models.steps.job import PREDICTION_COLUMNS


def prediction_table(predictions: pd.DataFrame, model: str, endpoint: str, membership: pd.Series) -> pd.DataFrame:
    """The rows of the scored patients, from predictions indexed by patient."""
    table = predictions.assign(model=model, endpoint=endpoint, cohort=membership[predictions.index].to_numpy())
    table = table.sort_index(kind="stable").rename_axis("patient").reset_index()
    return table.reindex(columns=list(dict.fromkeys([*PREDICTION_COLUMNS, *table])))


def with_refused(
    table: pd.DataFrame, refused: Sequence[str], model: str, endpoint: str, membership: pd.Series
) -> pd.DataFrame:
    """`table` with a row, empty but for who they are, for each patient whom the model refused to score."""
    rows = table.reset_index(drop=True).reindex(range(len(table) + len(refused)))
    rows.index = pd.Index([*table["patient"], *refused], object)
    return prediction_table(rows.drop(columns="patient"), model, endpoint, membership)


def with_flags(table: pd.DataFrame, flags: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    return table.assign(flags=["; ".join(flags.get(patient, ())) for patient in table["patient"]])
