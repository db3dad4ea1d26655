"""One group for each patient, from the repeats of a cross-validation."""

import numpy as np
import pandas as pd


def groups_of(table: pd.DataFrame) -> pd.Series:
    """Return each scored patient's risk group by majority over the repeats. The first repeat breaks a tie."""
    table = table.dropna(subset="group")
    high = (table["group"] == "high").groupby(table["patient"].to_numpy())
    proportion = high.mean()
    mostly_high = (proportion > 0.5) | ((proportion == 0.5) & high.first())
    return pd.Series(np.where(mostly_high, "high", "low"), proportion.index, object)
