"""The table of `exclusions.csv`."""

from collections.abc import Sequence
from dataclasses import astuple

import pandas as pd

from trigone.core.records import Exclusion


def exclusions_table(exclusions: Sequence[Exclusion]) -> pd.DataFrame:
    return pd.DataFrame(map(astuple, exclusions), columns=["patient", "image", "analysis", "reason"])
