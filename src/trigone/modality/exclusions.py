"""Writing `exclusions.csv`."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import pandas as pd

from trigone.core.records import Exclusion
from trigone.io.table import write_table


def write_exclusions(exclusions: Sequence[Exclusion], folder: Path) -> None:
    table = pd.DataFrame(map(astuple, exclusions), columns=["patient", "image", "analysis", "reason"])
    write_table(table, folder / "exclusions.csv")
