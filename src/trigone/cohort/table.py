"""A table with one row per patient, whose columns are read on demand and complain with their row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.cohort.findings import Findings
from trigone.cohort.matching import among
from trigone.cohort.rows import check_footnotes, check_patients, filter_rows, identifiers, one_row_each
from trigone.cohort.settings import TableSettings
from trigone.core.errors import raise_if_problems
from trigone.core.text import listed, quoted
from trigone.io.header import find_column, suggest_columns
from trigone.io.table import read_text_table
from trigone.io.values import AMBIGUOUS, Decimal, cell_problems, has_decimal_commas, mark_missing, try_numbers


@dataclass(frozen=True)
class PatientTable:
    """`cells` and `patients` are indexed by the row number in the file, and so is every series that comes of them."""

    source: str
    cells: pd.DataFrame
    patients: pd.Series
    left_out: dict[str, str]  # the reason, by patient
    decimal: Decimal | None
    doubt_point: bool
    findings: Findings

    def text(self, name: str, *, keep: Iterable[str] = (), missing: Iterable[str] = ()) -> pd.Series:
        """A column with NaN for `missing` and the usual spellings of it, except those in `keep`.

        A column that the table lacks is all NaN, so that the other columns can still be checked.
        """
        if (column := find_column(self.cells.columns, name)) is None:
            return pd.Series(index=self.cells.index, dtype=object, name=name)
        cells = self.cells[column]
        marked = mark_missing(cells)
        if keep:
            marked = cells.where(marked.notna() | among(cells, keep))
        return marked.mask(among(cells, missing)) if missing else marked

    def try_numbers(self, cells: pd.Series, *, whole: bool = False) -> tuple[pd.Series, pd.Series]:
        """Finite numbers and the faults of the other cells. Among `whole` numbers, "1.234" may well be 1234."""
        numbers, faults = try_numbers(cells, decimal=self.decimal, doubt_point=self.doubt_point or whole)
        if (infinite := np.isinf(numbers)).any():
            reasons = pd.Series(
                "That is not finite; correct it or leave the cell empty.", cells.index[infinite], object
            )
            return numbers.mask(infinite), pd.concat([faults.astype(object), reasons]).sort_index()
        return numbers, faults

    def numbers(self, cells: pd.Series, *, whole: bool = False) -> pd.Series:
        """`cells` as floats. Every cell that is no number is a problem."""
        numbers, faults = self.try_numbers(cells, whole=whole)
        self.complain_each(cells, faults, once=AMBIGUOUS)
        return numbers

    def complain(self, cells: pd.Series, wrong: pd.Series, advice: str) -> None:
        """Record a problem for each of `cells` that is `wrong`."""
        self.complain_each(cells, pd.Series(advice, cells.index[wrong], object))

    def complain_each(self, cells: pd.Series, faults: pd.Series, *, once: str = "") -> None:
        """Record a problem for each of `faults`. The fault `once` is that of the column, and is told one time."""
        self.findings.problems += cell_problems(self.source, cells, faults[(faults != once) | ~faults.duplicated()])

    def complain_by_value(self, cells: pd.Series, advice: str) -> None:
        """Record one problem, with its rows, for each different value of `cells`."""
        self.findings.problems += [
            f"{self.source}, {'row' if len(group) == 1 else 'rows'} {listed(group.index)}: "
            f'"{cells.name}" is "{text}". {advice}'
            for text, group in cells.groupby(cells, sort=False)
        ]

    def by_patient(self, values: pd.Series) -> pd.Series:
        """`values` indexed by patient instead of row, and sorted."""
        return values.set_axis(pd.Index(self.patients.loc[values.index].tolist(), name="patient")).sort_index()


def read_patient_table(
    folder: Path,
    settings: TableSettings,
    patient: str,
    findings: Findings,
    *,
    names: Sequence[str],
    more: Callable[[pd.DataFrame], list[str]] = lambda cells: [],
    exclude: Mapping[str, str] | None = None,
) -> PatientTable:
    """The columns `names`, and those that `more` picks from the rest, for the patients who pass the row filter."""
    source = Path(settings.table).name
    raw = read_text_table(
        folder / settings.table, sheet=settings.sheet, expect=[patient, *settings.where, *names], missing=False
    )
    found = {name: find_column(raw.columns, name) for name in (patient, *settings.where, *names)}
    absent = [
        f'{source} has no column "{name}". {suggest_columns(raw.columns, name)}' for name in found if not found[name]
    ]
    findings.problems += absent
    if not all(found[name] for name in (patient, *settings.where)):
        raise_if_problems(absent)
    used = [column for name in names if (column := found[name])]
    used += more(raw.drop(columns=found[patient]))
    cells = raw[list(dict.fromkeys(used))]

    everyone = identifiers(raw[found[patient]])
    check_footnotes(source, everyone, raw, findings)
    reasons = filter_rows(source, raw, {str(found[name]): values for name, values in settings.where.items()}, findings)
    reasons = _by_request(source, everyone, exclude or {}, findings).where(lambda asked: asked.notna(), reasons)
    patients = check_patients(source, everyone[reasons.isna()], cells[reasons.isna()], findings)
    patients = one_row_each(source, patients, cells, findings)
    gone = everyone[everyone.notna() & reasons.notna() & ~everyone.isin(set(patients))].drop_duplicates()
    left_out = dict(zip(gone, reasons[gone.index], strict=True))
    doubt = has_decimal_commas(raw)
    return PatientTable(source, cells.loc[patients.index], patients, left_out, settings.decimal, doubt, findings)


def _by_request(source: str, patients: pd.Series, exclude: Mapping[str, str], findings: Findings) -> pd.Series:
    if unknown := sorted(set(exclude) - set(patients)):
        findings.problems.append(f"{source} has no patient {quoted(unknown, last='or')}. Correct [clinical.exclude].")
    return patients.map(dict(exclude)).astype(object)
