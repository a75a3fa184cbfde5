import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from lecam.data.files import read_table, write_table
from lecam.errors import InputError

CLEAN = "id,mass,site\n007,1234.5,Zürich\n008,,Bern\n009,-0.25,\n"
EXPECTED = {"id": [7, 8, 9], "mass": [1234.5, None, -0.25], "site": ["Zürich", "Bern", None]}


def values(frame):
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "european thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-0", "−$0"),
    "title": "Masses, by site\n\n" + CLEAN,
    "padded title": "Masses,,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("Bern\n", "Bern\n\n,,\n  \n") + ",,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "trailing separators": CLEAN.replace("Bern", "Bern,,"),
    "rule and totals": CLEAN.replace("site\n", "site\n--,--,\n") + "Total,1234.25,\n",
    "markers": CLEAN.replace(",,", ",?,").replace("25,", "25,NA"),
    "index": ",id,mass,site\n0,007,1234.5,Zürich\n5,008,,Bern\n2,009,-0.25,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_result(read, form):
    table = read(FORMS[form])
    assert values(table.frame) == EXPECTED
    assert table.frame.index.equals(pd.RangeIndex(3))
    assert table.verbatim("id").str.strip().to_dict() == {0: "007", 1: "008", 2: "009"}


def test_gzip_and_suffix_case(read):
    table = read(gzip.compress(CLEAN.encode()), "T.CSV.GZ")
    assert (values(table.frame), table.name) == (EXPECTED, "T.CSV.GZ")


def test_columns_aligned_with_spaces(read):
    table = read('  a   b\n  1   "x y"\n 20   z\n', "t.txt")
    assert values(table.frame) == {"a": [1, 20], "b": ["x y", "z"]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+1", "-1"], [1, -1]),
        (["inf", "-Inf", "None", "1e-3"], [np.inf, -np.inf, None, 0.001]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["12%", "0.5 %"], [0.12, 0.005]),
        (["1 234", "5"], [1234, 5]),
        (["NA", "EU", "APAC", ""], ["NA", "EU", "APAC", None]),
        (["None", "Mild", "NA", "?"], ["None", "Mild", None, None]),
        (['"NA"', "Mild"], ["NA", "Mild"]),
        (["+", "-"], ["+", "-"]),
        (["1", "2", "1", "3+", "3+"], ["1", "2", "1", "3+", "3+"]),
        (["12345678901234567890123", "12345678901234567890124"],) * 2,
    ],
)
def test_column_types(read, cells, expected):
    assert values(read("k,v\n" + "".join(f"a,{cell}\n" for cell in cells)).frame)["v"] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-03-15"],
        ["01/02/2024", "15/03/2024"],
        ["2/1/24", "3/15/24"],
        ["01.02.2024", "15.03.2024"],
        ["1-Feb-24", "March 15, 2024"],
        ["2024-02-01T01:00:00+01:00", "2024-03-15T00:00:00Z"],
    ],
)
def test_date_spellings(read, cells):
    dates = read("k,v\n" + "".join(f'a,"{cell}"\n' for cell in cells)).frame["v"]
    assert dates.tolist() == [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 3, 15)]


def test_one_column_settles_the_decimal_mark_of_another(read):
    assert read("a;b\n1.234;0,5\n2.000;1\n").frame["a"].tolist() == [1234, 2000]
    assert read("a;b\n1.234;0.5\n2.000;1\n").frame["a"].tolist() == [1.234, 2]
    assert read("a;b\n1,234;0,5\n2,000;1\n").frame["a"].tolist() == [1.234, 2]
    assert read("a,b\n1.234,5\n2.000,1\n").frame["a"].tolist() == [1.234, 2]


def test_a_single_column_may_have_decimal_commas(read):
    assert values(read("x\n1,5\n2\n3,25\n").frame) == {"x": [1.5, 2, 3.25]}


def test_wavelengths_may_name_columns(read):
    assert list(read("1100,1102,1104,y\n0.5,0.1,0.3,2\n").frame) == ["1100", "1102", "1104", "y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("a,b\n", "no rows"),
        (b"\x89PNG\0\0\1", "not a text table"),
        ("a, a\n1,2\n", "2 columns named 'a'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 .* 2 cells"),
        ("a,b\n1,2\n4,5,6\n6,7\n", "line 3 .* 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 has a quote"),
        ("Title\na,b\n1,2\n\n3,oops\n4,5\n", "line 5, column 'b': 'oops' stands among numbers"),
        ("a;b\n1,5;x\n2.5;x\n3,5;x\n", "line 3, column 'a': '2.5'"),
        ("a;b\n1,234;x\n2,500;y\n", "line 2, column 'a': '1,234' may have a decimal mark"),
        ("a;b\n1.234;x\n2.500;y\n", "'1.234' may have a decimal mark"),
        ("a,b\n01/02/2024,x\n03/04/2024,y\n", "line 2, .* day or the month first"),
        ("a,b\n2024-02-03,x\n2024-02-30,y\n", "line 3, .* not a date"),
        ("5.1,3.5,4.4,setosa\n4.9,3.0,1.4,setosa\n", "looks like data"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_declared_text_may_mix_numbers_and_words(read):
    assert read("id,x\n01,1\n02,2\n2b,3\n", as_text=["id"]).frame["id"].tolist() == ["01", "02", "2b"]


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz", "t.xls"])
def test_unreadable_files(read, name):
    with pytest.raises(InputError, match=name):
        read(b"something else", name)


def test_what_is_not_a_table(tmp_path):
    sources = [tmp_path, tmp_path / "absent.csv", np.zeros(3), 7]
    for source, message in zip(sources, ["folder", "does not exist", "shape", "not int"], strict=True):
        with pytest.raises(InputError, match=message):
            read_table(source)


def test_workbook_with_cover_title_and_gaps(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["See the next sheet"])
    sheet = workbook.create_sheet()
    rows = [["007", 1234.5, "Zürich"], [], ["008", "NA", "Bern"], ["009", -0.25]]
    for row in [["Masses"], [], ["id", "mass", "site"], *rows]:
        sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert values(table.frame) == EXPECTED
    assert table.verbatim("id").tolist() == ["007", "008", "009"]


def test_frames_are_typed_and_left_alone():
    frame = pd.DataFrame(
        {
            " n ": pd.array([1, None], dtype="Int64"),
            3: ["1.5", "?"],
            "kind": pd.Categorical([1, 2]),
            "word": [" NA ", None],
            "flag": [True, None],
        },
        index=pd.Index(["p", "q"], name="patient"),
    )
    before = frame.copy()
    table = read_table(frame)
    assert values(table.frame) == {
        "patient": ["p", "q"],
        "n": [1, None],
        "3": [1.5, None],
        "kind": ["1", "2"],
        "word": ["NA", None],
        "flag": [True, None],
    }
    assert (table.frame["n"].dtype, table.verbatim("n").dtype) == ("float64", "Int64")
    table.frame.loc[0, "n"] = 9
    pd.testing.assert_frame_equal(frame, before)


def test_polars_and_arrays():
    assert values(read_table(pl.DataFrame(EXPECTED)).frame) == EXPECTED
    assert values(read_table(pd.DataFrame({"x": pd.arrays.SparseArray([0, 2])})).frame) == {"x": [0, 2]}
    assert values(read_table(np.eye(2)).frame) == {"x0": [1, 0], "x1": [0, 1]}


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".csv.gz", ".parquet", ".xlsx"])
def test_own_files_read_back_exactly(tmp_path, suffix):
    words = ["=1+1", "'=x", "@a", "-a", "NA", "None", 'a,"b"\nc', "a;b\tc", "'tis", "é"]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "=header": pd.array(words, dtype="string[pyarrow]"),
            "x": [*rng.normal(size=7) * 10.0 ** rng.integers(-200, 200, 7), 0.1 + 0.2, np.nan, -np.inf],
            "whole": np.arange(10.0),
            "n": np.arange(10) - 5,
            "flag": np.arange(10) > 4,
            "day": pd.date_range("2024-01-01", periods=10, freq="7h"),
        }
    )
    write_table(frame.assign(label=["+1", "-1"] * 5), tmp_path / f"t{suffix}")
    table = read_table(tmp_path / f"t{suffix}")
    assert table.verbatim("label").tolist() == ["+1", "-1"] * 5
    assert values(table.frame.drop(columns="label")) == values(frame)
    assert [dtype.kind for dtype in table.frame.dtypes[1:-1]] == list("ffibM")


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_rows_with_nothing_in_them_survive_writing(tmp_path, suffix):
    write_table(pd.DataFrame({"x": [1.5, None, 2, None]}), tmp_path / f"t{suffix}")
    assert values(read_table(tmp_path / f"t{suffix}").frame) == {"x": [1.5, None, 2, None]}


def test_formulas_stay_text(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "-1+2", " @b", "-1", "+1", "+"]})
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == ["'=a", "'=1+1", "'-1+2", "' @b", "-1", "+1", "+"]
    write_table(frame, tmp_path / "t.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {"s"}


def test_interrupted_writing_keeps_the_old_file(tmp_path):
    class Interrupting:
        def __str__(self):
            raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(pd.DataFrame({"a": [Interrupting()]}), tmp_path / "t.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"t.csv": "old"}


@pytest.mark.parametrize("name", ["t.json", "absent/t.csv"])
def test_unwritable_paths(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / name)


def test_reading_needs_no_heavy_library():
    code = "import sys, lecam.data.files; assert not {'torch', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
