import csv
import datetime
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trigone.core.errors import InputError
from trigone.io.table import find_column, read_table, read_text_table, write_table

CLEAN = "id,age,site\n007,63.5,Zürich\n008,71,Bern\n009,,Bern\n"
TRUTH = {"id": ["007", "008", "009"], "age": [63.5, 71, None], "site": ["Zürich", "Bern", "Bern"]}


def values(frame):
    return {name: [None if pd.isna(value) else value for value in column] for name, column in frame.items()}


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.XLSX")
        return tmp_path / "book.XLSX"

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",\n") + ",,,\n\n",
        "Bladder cohort, 2024\n\nExported,today\n" + CLEAN,
        "Patient,Clinical,\n" + CLEAN,
        "#Identifier,Age,Site\n#STRING,NUMBER,STRING\n" + CLEAN,
        CLEAN.replace(",,", ",[Not Available],"),
        CLEAN.replace(",,", ",'--,"),
        CLEAN.replace("009", "id,age,site\n009"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_one(file, text):
    assert values(read_table(file(text))) == TRUTH


def test_packed_tables(tmp_path, file):
    with zipfile.ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("../a.csv", CLEAN)
    assert values(read_table(tmp_path / "a.csv.zip")) == TRUTH
    assert values(read_table(file(gzip.compress(CLEAN.encode()), "a.csv.gz"))) == TRUTH


def test_rows_are_numbered_as_in_a_spreadsheet(file):
    assert read_text_table(file('Title\n\nid,note\na,"two\nlines"\n\nb,x\n')).index.tolist() == [4, 6]


def test_only_blank_cells_are_missing_on_request(file):
    path = file("patient,path\nNA,unknown\nb,\n")
    assert values(read_text_table(path, missing=False)) == {"patient": ["NA", "b"], "path": ["unknown", None]}


def test_a_dash_is_negative_beside_a_plus_and_none_is_an_answer(file):
    table = read_text_table(file("cis,size,therapy\n+,-,None\n-,3,BCG\n"))
    assert values(table) == {"cis": ["+", "-"], "size": [None, "3"], "therapy": ["None", "BCG"]}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id\na\nb;c\nd\n", ["id"]),
        ("id,age\n", ["id", "age"]),
        ("#,id\n1,a\n", ["#", "id"]),
        (",id\n0,a\n1,b\n", ["column 1", "id"]),
        ("id,0,1\na,0.5,0.1\nb,0.2,0.3\n", ["id", "0", "1"]),
        ("id,date,date\na,1,2\n", ["id", "date (column 2)", "date (column 3)"]),
        ("id,age,\na,1,x\nb,2,y\n", ["id", "age", "column 3"]),
    ],
)
def test_unusual_headers(file, text, columns):
    assert read_text_table(file(text)).columns.tolist() == columns


def test_expected_names_find_a_header_that_its_shape_does_not(file):
    assert values(read_text_table(file("Study,Bladder\nID,Age\na,b\n"), expect=["id", "age"])) == {
        "ID": ["a"],
        "Age": ["b"],
    }


def test_find_column():
    assert find_column(["Patient  ID", "x"], "patient_id") == "Patient  ID"
    assert find_column(["age", "Age"], "Age") == "Age"
    assert find_column(["age", "Age"], "AGE") is None


def test_workbook_cells_and_choice_of_sheet(workbook):
    rows = [["Cohort"], [], [None, "id", "day", "n"], [None, 12, datetime.datetime(2020, 3, 4), 0.125]]
    path = workbook(Key=[["column", "meaning"], ["id", "who"], ["day", "when"], ["n", "size"]], Data=rows)
    cells = read_text_table(path, expect=["id", "day"])
    assert values(cells) == {"id": ["12"], "day": ["2020-03-04"], "n": ["0.125"]}
    assert cells.index.tolist() == [4]
    assert read_table(path, sheet="key").shape == (3, 2)
    with pytest.raises(InputError, match=r'no sheet "Other"\. Choose one of "Key", "Data"'):
        read_table(path, sheet="Other")


def test_a_cell_merged_down_belongs_to_each_of_its_rows(workbook):
    path = workbook(Data=[["id", "site"], ["a", "Bern"], ["b"], ["c"]])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("B2:B3")
    book.save(path)
    assert values(read_text_table(path))["site"] == ["Bern", "Bern", None]


@pytest.mark.parametrize("expect", [(), ["id"]])
def test_two_sheets_that_fit_are_refused(workbook, expect):
    with pytest.raises(InputError, match='"old", "new" all have the columns'):
        read_text_table(workbook(old=[["id", "x"], [1, 2], [3, 4]], new=[["id", "x"], [1, 3]]), expect=expect)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        (",,\n", "a.csv", "no cell with a value"),
        ("id,x\na,1\nb,2,5\nc,3\n", "a.csv", "row 3: 3 cells, but the header in row 1 has 2"),
        ('id,x\na,"open\nb,2\n', "a.csv", "row 2: a quotation mark"),
        (b"\xef\xbb\xbfid,age\n1,\xff\n", "a.txt", "is not text in UTF-8, .* from row 2"),
        (b"PK\x03\x04" + CLEAN.encode(), "a.xlsx", "cannot be read"),
        (CLEAN, "a.zip", "cannot be read"),
        ('id,x\na,"1,234"\nb,56\n', "a.csv", 'row 2: "x" is "1,234". Its mark may be'),
        ("id;x;y\na;1.234;0,5\nb;56;1,5\n", "a.csv", 'row 2: "x" is "1.234". Its mark may be'),
    ],
)
def test_refusals_name_the_file_and_the_cause(file, content, name, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        read_table(file(content, name))


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "@x", "-2+3", "'=1"], "b": [-1.5, -2e-30, np.inf, np.nan], "c": [-1, 2, 3, 4]})
    frame["d"] = [True, False, True, True]
    write_table(frame, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8") as stream:
        columns = list(zip(*csv.reader(stream), strict=True))
    assert columns[:2] == [("'=a", "'=1+1", "'@x", "'-2+3", "''=1"), ("b", "-1.5", "-2e-30", "inf", "")]
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv"), frame)


TEXT = st.text("ab1=+-@'\",;|\t\n #µ≥", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(TEXT, st.floats(allow_nan=False), st.none() | TEXT), min_size=1, max_size=6))
@example([("#1", 0.1 + 0.2, "a;b;c;d"), ("#2", 1.234, None)])
def test_what_is_written_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    frame = pd.DataFrame(rows, columns=["id", "x", "note"])
    write_table(frame, path)
    assert values(read_text_table(path, missing=False)[["id", "note"]]) == values(frame[["id", "note"]])
    assert read_table(path)["x"].tolist() == frame["x"].tolist()


def test_public_text_tables_equal_what_pandas_reads(shared):
    paths = [path for path in (shared / "data/clinical").rglob("*.*") if path.suffix != ".xlsx"]
    assert len(paths) > 15
    for path in paths:
        options = {"sep": "\t" if path.suffix in (".tsv", ".txt") else ",", "skiprows": 4 * (path.suffix == ".txt")}
        theirs = pd.read_csv(path, dtype=object, keep_default_na=False, **options).to_numpy()
        ours = read_text_table(path, missing=False).to_numpy()
        expected = [cell.strip().replace("'--", "--") for cell in theirs.ravel()]
        assert [cell if isinstance(cell, str) else "" for cell in ours.ravel()] == expected, path.name


@pytest.mark.filterwarnings("ignore:.*extension is not supported:UserWarning")
def test_a_public_workbook_equals_what_openpyxl_reads(shared):
    path = shared / "data/clinical/tcga_blca_2017_supplement.xlsx"
    theirs = pd.read_excel(path, "Master table", engine="openpyxl")
    ours = read_table(path)
    assert ours.shape == theirs.shape == (412, 173)
    np.testing.assert_array_equal(
        ours.loc[:, theirs.dtypes.map(pd.api.types.is_numeric_dtype).tolist()], theirs.select_dtypes("number")
    )
