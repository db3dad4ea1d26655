"""The `[clinical]`, `[endpoints.*]`, `[features]` and `[validation]` sections of `study.toml`."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from trigone.cohort.matching import key
from trigone.core.settings import Section
from trigone.core.text import listed, quoted


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _texts(value: Any) -> Any:
    return [_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


Text = Annotated[str, BeforeValidator(_text), Field(min_length=1)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]  # one value may stand without brackets
Unit = Literal["days", "months", "years"]


def _refuse_overlap(lists: Iterable[Texts], where: str) -> None:
    counts = Counter(each for values in lists for each in {key(value) for value in values})
    if twice := [value for value, count in counts.items() if count > 1]:
        raise ValueError(f"{quoted(twice)} is in more than one of {where}; keep it in one")


class TableSettings(Section):
    """Which rows of which file are read."""

    table: Text
    sheet: Text | None = None
    where: dict[str, Texts] = Field(default_factory=dict)
    decimal: Literal[".", ","] | None = None


class ColumnSettings(Section):
    """`[clinical.columns.NAME]`: how one clinical variable is read."""

    source: Text | None = None
    categorical: bool = False
    reference: Text | None = None
    levels: dict[str, Texts] = Field(default_factory=dict)
    cuts: tuple[float, ...] = ()
    range: tuple[float, float] | None = None
    missing_values: Texts = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _refuse_overlap([*self.levels.values(), self.missing_values], "the levels and missing_values")
        if self.levels and self.cuts:
            raise ValueError("levels merges categories and cuts divides numbers; give one of them")
        for name, numbers in (("cuts", self.cuts), ("range", self.range or ())):
            if any(low >= high for low, high in pairwise(numbers)):
                raise ValueError(f"the numbers of {name} must increase")
        return self


class StageSettings(Section):
    """`[clinical.tnm]`: the AJCC 8 stage of bladder cancer, from the columns that hold T, N and M."""

    t: Text
    n: Text | None = None
    m: Text | None = None
    name: Text = "stage"
    assume: tuple[Literal["N0", "M0"], ...] = ()
    substages: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for letter, column in (("N", self.n), ("M", self.m)):
            if column is None and f"{letter}0" not in self.assume:
                raise ValueError(f'name the column of {letter} with {letter.lower()}, or add "{letter}0" to assume')
        return self


class ClinicalSettings(TableSettings):
    """`[clinical]`: the patients, their variables and their cohorts."""

    patient: Text
    adjust: Texts = ()
    subgroups: Texts = ()
    groupings: Texts = ()
    describe: Texts = ()
    confirmed: Texts = ()
    cohort: Text | None = None
    development: Text | None = None
    split: float | None = None
    stratify: Texts = ()
    exclude: dict[str, Text] = Field(default_factory=dict)
    tnm: StageSettings | None = None
    columns: dict[str, ColumnSettings] = Field(default_factory=dict)

    @field_validator("split")
    @classmethod
    def _is_proportion(cls, split: float | None) -> float | None:
        if split is not None and not 0 < split < 1:
            raise ValueError("give the proportion for development, between 0 and 1: 0.7 for 7:3")
        return split

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cohort and not self.development:
            raise ValueError(f'development is missing; say which value of "{self.cohort}" is the development cohort')
        if self.development and not self.cohort:
            raise ValueError(f'cohort is missing; name the column that holds "{self.development}"')
        if self.stratify and self.split is None:
            raise ValueError("stratify has no effect without split; add split = 0.7, or remove stratify")
        return self


class EndpointSettings(Section):
    """`[endpoints.NAME]`: a time and a status, a pair of dates, or a binary label."""

    time: Text | None = None
    censor_time: Text | None = None
    unit: Unit | None = None
    start: Text | None = None
    end: Text | None = None
    censor_date: Text | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    negative_times: Literal["refuse", "exclude"] = "refuse"
    event: Text | None = None
    label: Text | None = None
    event_values: Texts = ()
    no_event_values: Texts = ()
    competing_values: Texts = ()
    missing_values: Texts = ()

    @property
    def status(self) -> str | None:
        """The column that says whether the event happened."""
        return self.label or self.event

    @property
    def columns(self) -> list[str]:
        """Every column that the endpoint reads."""
        return [
            name for name in (self.time, self.censor_time, self.start, self.end, self.censor_date, self.status) if name
        ]

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.label:
            self._refuse_others(
                "label", "time censor_time unit start end censor_date date_order event competing_values"
            )
        elif self.time:
            self._refuse_others("time", "start end censor_date date_order")
            if not self.unit:
                raise ValueError(f'unit is missing; say whether "{self.time}" is in "days", "months" or "years"')
            if not self.event:
                raise ValueError("event is missing; name the column that says whether the event happened")
        elif self.start and self.end:
            self._refuse_others("start and end", "censor_time unit")
            if not self.event and not self.censor_date:
                raise ValueError("event is missing; name the column that says whether the event happened")
        elif self.start or self.end or self.censor_date:
            raise ValueError(f"{'end' if self.start else 'start'} is missing; name the column that holds that date")
        else:
            raise ValueError("time is missing; give time, unit and event, or start, end and event, or a yes/no label")
        return self

    @model_validator(mode="after")
    def _coding(self) -> Self:
        lists = [self.event_values, self.no_event_values, self.competing_values, self.missing_values]
        _refuse_overlap(lists, "the lists of values")
        if any(lists) and not self.status:
            raise ValueError("event is missing; name the column that holds the listed values")
        is_left_open = self.status and "event_values" in self.model_fields_set
        if (is_left_open or self.no_event_values or self.competing_values) and not self.event_values:
            raise ValueError(f'event_values is missing; list the values of "{self.status}" that mean the event')
        return self

    def _refuse_others(self, kind: str, names: str) -> None:
        if given := [name for name in names.split() if getattr(self, name)]:
            raise ValueError(f"{listed(given)} cannot be used with {kind}; remove one or the other")


class ValidationSettings(Section):
    """`[validation]`: the folds in which risk models are cross-validated."""

    folds: int = Field(default=5, ge=2, le=20)
    repeats: int | None = Field(default=None, ge=1, le=100)


class FeaturesSettings(TableSettings):
    """`[features]`: per-patient values measured elsewhere."""

    patient: Text | None = None
    columns: Texts = ()
    ignore: Texts = ()
    confirmed: Texts = ()
