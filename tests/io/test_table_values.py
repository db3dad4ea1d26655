import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trigone.core.errors import InputError
from trigone.io.dates import proven_order, try_dates
from trigone.io.table import parse_numbers


def column(*texts):
    return pd.Series(texts, range(2, len(texts) + 2), object, "x")


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1.234", "1e-3", "+5"], [1.234, 0.001, 5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1\xa0234,5", "−2"], [1234.5, -2]),
        (["97.57 %", "３%"], [97.57, 3]),
    ],
)
def test_numbers_as_people_write_them(texts, numbers):
    assert parse_numbers(column(*texts)).tolist() == numbers


def test_a_stated_decimal_mark_settles_a_column():
    assert parse_numbers(column("1,234"), decimal=",").tolist() == [1.234]
    assert parse_numbers(column("1,234"), decimal=".").tolist() == [1234]


@pytest.mark.parametrize("text", ["1_000", "<5", "12 months", "(3)", "1,5", "50%", "1.2.3", "1-2"])
def test_a_cell_that_is_no_number_is_refused_with_its_row(text):
    with pytest.raises(InputError) as caught:
        parse_numbers(column("0.5", "2.5", text), source="a.csv")
    assert [problem.split(". ")[0] for problem in caught.value.problems] == [f'a.csv, row 4: "x" is "{text}"']


FORMATS = {"%Y-%m-%d": None, "%Y%m%d": None, "%Y/%m/%d 10:30": None, "%d %b %Y": None, "%B %d, %Y": None}
FORMATS |= {"%d-%b-%y": None, "%d.%m.%Y": "dmy", "%m/%d/%y": "mdy", "%y-%m-%d": "ymd"}


@given(st.dates(datetime.date(1970, 1, 1), datetime.date(2024, 12, 31)))
def test_dates_read_back(date):
    for form, order in FORMATS.items():
        assert try_dates(column(date.strftime(form)), order, stated=True)[0].tolist() == [date.toordinal()], form


def test_only_a_day_above_twelve_proves_the_order():
    assert proven_order(["01/02/2020", "13/02/2020"]) == "dmy"
    assert proven_order(["01/02/2020", "02/13/2020"]) == "mdy"
    assert proven_order(["01/02/2020", "2020-02-13", "13/02/20"]) is None
    assert proven_order(["13/02/2020", "02/13/2020"]) is None


@pytest.mark.parametrize(
    ("texts", "fault"),
    [
        (["43831"], "not a full date"),
        (["2020-03"], "not a full date"),
        (["30/02/2020"], "not a full date"),
        (["13/02/20"], "set date_order"),
        (["2920-01-01"], "in the future"),
        (["2020-03-04", "25/03/2020"], "swaps day and month"),
    ],
)
def test_dates_in_doubt(texts, fault):
    days, faults = try_dates(column(*texts), "dmy", stated=False)
    assert pd.isna(days.iloc[-1])
    assert fault in faults.iloc[-1]
