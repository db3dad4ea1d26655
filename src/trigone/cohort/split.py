"""The seeded, stratified split into development and validation patients, which `splits.csv` keeps."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trigone.cohort.findings import Findings
from trigone.core.errors import InputError, refuse
from trigone.core.words import counted, listed
from trigone.io.table import find_column, read_cells, write_table

DEVELOPMENT, VALIDATION = "development", "validation"
_COLUMNS = ["patient", "cohort", "drawn"]


@dataclass(frozen=True)
class Draw:
    """How patients who have no assignment yet get one."""

    share: float  # of the development cohort
    seed: int
    strata: tuple[str, ...]  # in words

    def __str__(self) -> str:
        ratio = f"{100 * self.share:.3g}:{100 - 100 * self.share:.3g}"
        return f"at random, {ratio}, with seed {self.seed}" + (
            f", stratified by {listed(self.strata)}" * bool(self.strata)
        )


def read_splits(path: Path) -> pd.DataFrame:
    """The recorded `cohort` of each patient and how it was `drawn`; no rows if there is no file."""
    if not path.exists():
        return pd.DataFrame(columns=_COLUMNS, dtype=object).set_index("patient")
    cells = read_cells(path, expect=_COLUMNS, missing=False)
    cells = cells.rename(columns={find_column(cells.columns, name): name for name in _COLUMNS})
    if not {"patient", "cohort"} <= set(cells.columns):
        raise InputError(
            f'{path.name} needs the columns "patient" and "cohort". Restore it, or delete it to draw again.'
        )
    cells = cells.reindex(columns=_COLUMNS).astype(object)
    cells["cohort"] = cells["cohort"].map(str.lower, na_action="ignore")
    wrong = cells["patient"].isna() | cells["patient"].duplicated() | ~cells["cohort"].isin([DEVELOPMENT, VALIDATION])
    refuse(
        f'{path.name}, row {row}: a patient must appear once, with the cohort "{DEVELOPMENT}" or "{VALIDATION}". '
        "Correct the row."
        for row in cells.index[wrong]
    )
    return cells.set_index("patient")


def write_splits(path: Path, splits: pd.DataFrame) -> None:
    """Record the assignments."""
    write_table(splits.rename_axis("patient").reset_index(), path)


def extend_splits(recorded: pd.DataFrame, strata: pd.Series, draw: Draw) -> pd.DataFrame:
    """`recorded`, then a row for each new patient of `strata`, so that every stratum comes near the share.

    Patients are ranked by a hash of the seed and their identifier, so neither the order of rows nor a library's
    version changes the result. Rounding is carried from one stratum to the next, which keeps the total exact.
    """
    before = recorded["cohort"].to_dict()
    new: dict[str, str] = {}
    seen = 0
    for _, members in strata.groupby(strata, sort=True):
        patients = members.index.tolist()
        quota = _rounded(draw.share * (seen + len(patients))) - _rounded(draw.share * seen)
        seen += len(patients)
        places = quota - sum(before.get(patient) == DEVELOPMENT for patient in patients)
        waiting = sorted((patient for patient in patients if patient not in before), key=lambda name: _rank(draw, name))
        new |= {patient: DEVELOPMENT if place < places else VALIDATION for place, patient in enumerate(waiting)}
    added = pd.DataFrame({"cohort": pd.Series(new, dtype=object).sort_index(), "drawn": str(draw)}, dtype=object)
    return pd.concat([recorded, added]) if new else recorded


def describe_splits(splits: pd.DataFrame, draw: Draw, who: str, findings: Findings) -> None:
    """Say how the patients in `splits` were really assigned, which may not be what the settings ask for now."""
    ways = splits["drawn"].dropna().unique().tolist() + ["by the investigators"] * bool(splits["drawn"].hasnans)
    sizes = splits["cohort"].value_counts()
    if len(sizes) < 2:
        findings.problems.append(
            f"The split puts all {counted(len(splits), 'patient')} in the {sizes.index[0]} cohort. "
            "Change or remove split in [clinical], and delete splits.csv if there is one."
        )
        return
    findings.methods.append(
        f"{who} were assigned to development (n = {sizes[DEVELOPMENT]}) and validation (n = {sizes[VALIDATION]}) "
        f"{' or '.join(ways)}."
    )
    if ways != [str(draw)]:
        findings.notes.append(f"splits.csv holds assignments made {' or '.join(ways)}. Delete it to draw them {draw}.")


def _rounded(number: float) -> int:
    return int(number + 0.5 + 1e-9)


def _rank(draw: Draw, patient: str) -> bytes:
    return hashlib.sha256(f"{draw.seed} {patient}".encode()).digest()
