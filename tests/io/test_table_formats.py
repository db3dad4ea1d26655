"""Tables from Stata, SPSS and the web, and the rows that are not records."""

import datetime
import struct

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trigone.core.errors import InputError
from trigone.io.dates import try_dates
from trigone.io.stored_table import read_stored
from trigone.io.table import read_table, read_text_table

CLEAN = "id,months,status,surgery\n007,28.8,Dead,2013-07-02\n008,,Alive,\n009,42,Alive,1958-12-31\n"
DAYS = [datetime.date(2013, 7, 2), None, datetime.date(1958, 12, 31)]


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def assert_clean(file):
    return lambda path: pd.testing.assert_frame_equal(read_table(path), read_table(file(CLEAN, "clean.csv")))


@pytest.mark.parametrize(("version", "dates"), [(114, "td"), (118, "tc")])
def test_a_stata_file_that_pandas_wrote(tmp_path, assert_clean, version, dates):
    months, status = np.float32([28.8, np.nan, 42]), pd.Categorical(["Dead", "Alive", "Alive"])
    frame = pd.DataFrame({"id": ["007", "008", "009"], "months": months, "status": status})
    frame["surgery"] = pd.to_datetime(DAYS)
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, version=version, convert_dates={"surgery": dates})
    assert_clean(path)


@pytest.mark.parametrize("version", [114, 117])
@pytest.mark.parametrize(
    ("encoding", "words"), [("utf-8", "décédé à"), ("cp1252", "décédé à"), ("gbk", "膀胱癌 死亡"), ("ascii", "a b")]
)
def test_an_old_stata_file_does_not_state_its_encoding(tmp_path, version, encoding, words):
    as_bytes = words.encode(encoding).decode("latin-1").split(" ")  # pandas writes these versions in Latin-1
    frame = pd.DataFrame({"text": as_bytes[:1], "label": pd.Categorical(as_bytes[1:])})
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, version=version)
    assert read_table(path).iloc[0].tolist() == words.split()


def test_statas_own_missing_values_and_date_formats(tmp_path, assert_clean):
    frame = pd.DataFrame({"id": ["007", "008", "009"], "months": [28.8, "a", 42.0], "status": [1, 0, 0]})
    pyreadstat.write_dta(
        frame.assign(surgery=[19541, np.nan, -366]),
        path := tmp_path / "a.dta",
        variable_value_labels={"status": {0: "Alive", 1: "Dead"}},
        missing_user_values={"months": ["a"]},
        variable_format={"surgery": "%tdDD/NN/CCYY"},
    )
    assert_clean(path)


@pytest.mark.parametrize("packing", [{"row_compress": True}, {"compress": True}])
def test_an_spss_file_with_labels_and_its_own_missing_values(tmp_path, assert_clean, packing):
    frame = pd.DataFrame({"id": ["007", "008", "009"], "months": [28.8, 999, 42], "status": [1, 2, 2], "surgery": DAYS})
    labels = {"status": {1: "Dead", 2: "Alive"}, "months": {999: "Refused"}}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"months": [999]}, **packing)
    assert_clean(path)


def test_spss_files_that_are_cut_short_too_long_or_of_unstated_length(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"x": np.arange(50.0)}), path := tmp_path / "a.sav")
    data = bytearray(path.read_bytes())
    path.write_bytes(data[:-20])
    with pytest.raises(InputError, match=r"a\.sav cannot be read as SPSS data"):
        read_table(path)

    def state(rows):
        """The number of cases is in the header, and again in a record of its own."""
        struct.pack_into("<i", data, 80, rows)
        struct.pack_into("<q", data, data.index(struct.pack("<4i", 7, 16, 8, 2)) + 24, rows)
        path.write_bytes(data)

    state(-1)
    assert read_table(path)["x"].tolist() == list(range(50))
    state(2**29)
    with pytest.raises(InputError, match="536,870,912 rows, and the limit"):
        read_table(path)


def test_an_spss_file_on_which_the_library_fails_is_named(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"ABCD": [1.0]}), path := tmp_path / "a.sav")
    path.write_bytes(path.read_bytes().replace(b"ABCD", bytes(4)))  # a variable without a name
    with pytest.raises(InputError, match=r"a\.sav cannot be read as SPSS data"):
        read_table(path)


HTML = """<html><head><style>td {mso-number-format: "@"}</style></head><body><table>
<tr><td colspan=4>Cohort &amp; follow-up</tr>
<tr><th>id<th>months<th>status<th>surgery
<tr><td><b>0</b>07</td><td>28.8</td><td>Dead</td><td>2013-07-02</td></tr>
<tr><td>008</td><td>&nbsp;</td><td rowspan="2">Alive</td><td></td></tr>
<tr><td>009</td><td>42</td><td>1958-12-31</td></tr></table></body></html>"""
XML = """<?xml version="1.0"?><Workbook><Worksheet ss:Name="Data"><Table>
<Row><Cell><Data>id</Data></Cell><Cell><Data>months</Data></Cell><Cell><Data>status</Data></Cell>
<Cell><Data>surgery</Data><Comment><Data>The first</Data></Comment></Cell></Row>
<Row><Cell><Data>007</Data></Cell><Cell><Data>28.8</Data></Cell><Cell><Data><![CDATA[Dead]]></Data></Cell>
<Cell><Data ss:Type="DateTime">2013-07-02T00:00:00.000</Data></Cell></Row>
<Row><Cell><Data>008</Data></Cell><Cell ss:Index="3" ss:MergeDown="1"><Data>Alive</Data></Cell></Row>
<Row><Cell><Data>009</Data></Cell><Cell><Data>42</Data></Cell><Cell ss:Index="4"><Data>1958-12-31</Data></Cell></Row>
</Table></Worksheet></Workbook>"""


@pytest.mark.parametrize("text", [CLEAN.replace(",", "\t"), HTML, XML], ids=["text", "HTML", "XML"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_other_formats_under_the_name_xls(file, assert_clean, text, encoding):
    assert_clean(file(text, "a.xls", encoding))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HTML[:-40], "ends inside a table"),
        ("<html><p>Please log in</html>", "no table in it"),
        ("<table><tr><td colspan=999999>a</table>", "columns, and the limit"),
        ('<table><row ss:index="9999999"></table>', "rows, and the limit"),
    ],
)
def test_web_pages_that_are_refused(file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(file(text, "a.xls"))


def test_a_workbooks_errors_are_missing_but_not_blank(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "x", "cis"], ["a", "#DIV/0!", True], ["b", None, False], ["c", 2, None], ["#N/A", "#N/A"]):
        book.active.append(row)
    book.save(path := tmp_path / "named.csv")
    assert read_text_table(path, missing=False)["x"].fillna("").tolist() == ["#DIV/0!", "", "2"]
    table = read_table(path)
    assert table["x"].isna().tolist() == [True, True, False] and table["cis"].tolist() == [True, False, pd.NA]


@pytest.mark.parametrize("units", ["", ",-,,-\n", ",(months),,yyyy-mm-dd\n", "Unit,months,dead or alive,\n"])
@pytest.mark.parametrize("foot", ["", "Total,70.8,,\n", "\nSUM:,71,,\nMean,35.4,,\n", "Total,,3,\n"])
def test_units_and_totals_are_not_records(file, assert_clean, units, foot):
    assert_clean(file(CLEAN.replace("\n", f"\n{units}", 1) + foot))


def test_rows_that_only_resemble_them_are_kept_or_named(file):
    assert len(read_table(file("id,x\nP1,months\nP2,3\nP3,4\n"))) == 3
    assert len(read_table(file("id,x\n,unknown\nP2,3\nP3,4\n"))) == 3
    assert len(read_table(file("statistic,x\nsum,9\nmax,4\nmean,2\n"))) == 3
    assert len(read_stored(file("class,x\na,1\nb,2\ntotal,3\n"), "class")) == 3
    with pytest.raises(InputError, match='row 5: "Total" does not hold the sums'):
        read_table(file(CLEAN + "Total,99,,\n"))


@settings(max_examples=30)
@given(st.dates(datetime.date(1969, 1, 1), datetime.date(2024, 1, 1)))
def test_the_dates_of_stata_and_sas(day):
    short = f"{day:%d%b%Y}"
    texts = [
        short.lower(),
        f"{short.upper()}:00:00:00",
        f"{short} 13:05:00",
        f"{day:%d%b%y}:09:30",
        f"{short}:1:02:03.5",
    ]
    days, faults = try_dates(pd.Series(texts), None, stated=False)
    assert faults.empty and set(days) == {day.toordinal()}


@pytest.mark.parametrize(
    "table",
    [
        "id,months,dead / Ann,5,1 / Bob,9,0 / Max,3,1",
        "id,months,dead / Ann,5,1 / Bob,9,0 / Max,9,1",
        "response,id,dead / PD,P1,1 / CR,P2,0 / SD,P3,1",
        "patient,path,mpp / Ann,a.svs,0.5 / Bob,b.svs,0.5 / Min,c.svs,0.5",
        "patient,fold / a,1 / b,2 / c,3 / Mean,2 / Min,1 / Max,3",
        "symbol,ensembl,chromosome / SRY,ENSG01,Y / A1BG,ENSG02,19 / TP53,ENSG03,17 / MAX,ENSG04,19",
    ],
)
def test_a_record_that_is_named_like_a_summary_or_holds_a_unit_is_kept(file, table):
    rows = [row.split(",") for row in table.split(" / ")]
    assert read_text_table(file(table.replace(" / ", "\n"))).to_numpy().tolist() == rows[1:]


@pytest.mark.parametrize("foot", ["Total,23,2", "Mean,5.75,0.5\nSD,2.5,0.58\nMin,3,0\nMax,9,1", "Max,9,"])
def test_summaries_under_a_patient_called_max_are_skipped(file, foot):
    table = read_table(file(f"id,months,dead\nAnn,5,1\nBob,9,0\nCy,6,0\nMax,3,1\n{foot}\n"))
    assert table["months"].tolist() == [5, 9, 6, 3]
