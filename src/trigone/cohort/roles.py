"""The variables that `[clinical]` names, and what each is for."""

from collections.abc import Iterable

import pandas as pd

from trigone.cohort.settings import ClinicalSettings, ColumnSettings, EndpointSettings
from trigone.cohort.stage import read_stage
from trigone.cohort.table import PatientTable
from trigone.cohort.variables import read_variable
from trigone.io.header import column_key, find_column

_RESERVED = ("all", "features")  # other analyses that an exclusion can name, as it can a modality


class Roles:
    """A variable that the settings spell in two ways, such as "Age" and "age", is one, under its first spelling."""

    def __init__(self, settings: ClinicalSettings) -> None:
        self.settings = settings
        analysed = [*settings.adjust, *settings.subgroups, *settings.groupings, *settings.describe, *settings.stratify]
        derived = [settings.tnm.name] if settings.tnm else []
        cohort = [settings.cohort] if settings.cohort else []
        self._names = {column_key(name): name for name in reversed([*analysed, *derived, *cohort, *settings.columns])}
        self.cohort = "".join(self.spelled(cohort))
        self.stage = "".join(self.spelled(derived))
        others = [name for name in self.spelled(settings.columns) if name != self.cohort]
        self.described = self.spelled([*analysed, *derived, *others])
        self.variables = self.spelled([*self.described, *cohort])

    def spelled(self, names: Iterable[str]) -> list[str]:
        """The variables that `names` mean, once each."""
        return list(dict.fromkeys(self._names[column_key(name)] for name in names))

    def column(self, name: str) -> ColumnSettings:
        """How the variable `name` is read."""
        return self.settings.columns.get(find_column(self.settings.columns, name) or "", ColumnSettings())

    def source(self, name: str) -> str | None:
        """The table's column for the variable `name`; None if it is the derived stage."""
        source = self.column(name).source or name
        return None if self.stage and column_key(source) == column_key(self.stage) else source

    @property
    def sources(self) -> list[str]:
        """The columns that the table must have."""
        tnm = self.settings.tnm
        names = [*map(self.source, self.variables), *((tnm.t, tnm.n, tnm.m) if tnm else ())]
        return [name for name in names if name]


def check_roles(roles: Roles, endpoints: dict[str, EndpointSettings]) -> list[str]:
    """Problems that the settings have whatever the table holds."""
    problems = [
        f'[endpoints.{name}]: "{name}" already names another analysis. Give the endpoint another name.'
        for name in endpoints
        if name in _RESERVED
    ]
    adjusted = {column_key(roles.source(name) or ""): name for name in roles.spelled(roles.settings.adjust)}
    return problems + [
        f'[clinical]: "{adjusted[column_key(column)]}" is the outcome of [endpoints.{name}]. Remove it from adjust.'
        for name, settings in endpoints.items()
        for column in settings.columns
        if column_key(column) in adjusted
    ]


def read_variables(table: PatientTable, roles: Roles) -> dict[str, pd.Series]:
    """Every variable, by row."""
    settings = roles.settings
    stage = read_stage(table, settings.tnm) if settings.tnm else None
    categorical = {roles.cohort, *roles.spelled([*settings.groupings, *settings.stratify])}
    return {
        name: read_variable(
            table,
            name,
            roles.column(name),
            categorical=name in categorical,
            derived=None if roles.source(name) else stage,
        )
        for name in roles.variables
    }
