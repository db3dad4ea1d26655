"""One group for each patient, from the repeats of a cross-validation."""

import numpy as np
import pandas as pd


def groups_of(table: pd.DataFrame) -> pd.Series:
    """Each patient's group in most repeats; the first repeat breaks a tie."""
    high = (table["group"] == "high").groupby(table["patient"].to_numpy())
    share = high.mean()
    return pd.Series(np.where((share > 0.5) | ((share == 0.5) & high.first()), "high", "low"), share.index, object)
