import datetime
import sys
import types

import pandas as pd
import pytest

from lecam import InputError, infer_hla
from lecam.genomics.hla.alleles import ABSENT, Damaged, read_copy
from lecam.genomics.hla.codes import Codes
from lecam.genomics.hla.columns import Sheet
from lecam.genomics.hla.frequency_table import read_frequencies
from lecam.genomics.hla.gl import Parser
from lecam.genomics.hla.reading import read_typings


def read(source, **options):
    return read_typings(Sheet(source if not isinstance(source, dict) else pd.DataFrame(source)), Parser(**options))


def genotypes(source, **options):
    """The first person's copies at each locus, as sorted text."""
    typings = read(source, **options).typings
    first = (readings[code][0][:2] for readings, code in zip(typings.readings, typings.codes[0], strict=True))
    return dict(zip(typings.loci, (sorted("/".join(sorted(c)) for c in copies) for copies in first), strict=True))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        *[(text, "A*02:01") for text in ("HLA-A*02:01", "a*02:01", "02:01", "2:01", "A*0201", "02:01:01:02", "02:01*")],
        *[(text, "A*02") for text in ("A*02", "02", "2", "02:XX")],
        ("24:02:01:02L", "A*24:02L"),
        ("03:01/04", "A*03:01 A*03:04"),
        ("03:01:01/02", "A*03:01"),
        ("01:01/04N/22", "A*01:01 A*01:04N A*01:22"),
        ("02/03", "A*02 A*03"),
        ("A*02:01 / A*68:01", "A*02:01 A*68:01"),
        ("26:01/08 43:01", "A*26:01 A*26:08 A*43:01"),
    ],
)
def test_spellings(text, names):
    assert read_copy(text, "A", Codes()) == ("A", frozenset(names.split()))


@pytest.mark.parametrize("text", ["0,0847222222222222", "0.084", "24:02:00", "B*08:01", "201", "9201", "02:", "=1+1"])
def test_damage_is_never_guessed(text):
    with pytest.raises(Damaged):
        read_copy(text, "A", Codes())


@pytest.mark.parametrize(
    "columns",
    [
        {"HLA-A 1": "01:01", "HLA-A 2": "02", "HLA-DRB1 1": "03:01", "HLA-DRB1 2": "04:01"},
        {"DRB11": "03:01", "DRB12": "04:01", "a1": "01:01", "a2": 2},
        {"A": "01:01", "A.1": "02", "DRB1": "03:01", "DRB1.1": "04:01"},
        {"w": "A*01:01", "x": "A*02", "y": "DRB1*03:01", "z": "DRB1*04:01"},
        {"A": "01:01, 02", "DRB1": "DRB1*03:01+DRB1*04:01"},
        {"A": "01:01 02", "DR": "03:01;04:01"},
        {"GL String": "HLA-A*01:01+HLA-A*02^HLA-DRB1*03:01+HLA-DRB1*04:01"},
        {"hap1": "A*01:01~DRB1*03:01", "hap2": "A*02~DRB1*04:01"},
    ],
)
def test_layouts_agree(columns):
    found = genotypes({name: [cell] for name, cell in ({"id": "007"} | columns).items()})
    assert found == {"A": ["A*01:01", "A*02"], "DRB1": ["DRB1*03:01", "DRB1*04:01"]}


def test_a_row_for_each_locus():
    rows = {
        "id": list("ppq"),
        "locus": ["HLA-B", "A", "A"],
        "allele1": ["08", "01", "03"],
        "allele2": ["44", "02", "03"],
    }
    assert genotypes(rows) == {"A": ["A*01", "A*02"], "B": ["B*08", "B*44"]}
    with pytest.raises(InputError, match="row 3: 'p' has a second row for A"):
        read(rows | {"id": list("ppp")})


def test_a_blank_is_untyped_unless_declared_homozygous():
    cells = {"A_1": ["01:01"], "A_2": [None], "B_1": ["08:01"], "B_2": ["None"], "C_1": ["07:01"], "C_2": ["#REF!"]}
    assert genotypes(cells)["A"] == ["", "A*01:01"]
    assert genotypes(cells, homozygous=True) == {"A": ["A*01:01"] * 2, "B": ["", "B*08:01"], "C": ["", "C*07:01"]}


def test_drb345_is_one_locus_that_may_be_absent():
    cells = {"DRB3_1": ["01:01"], "DRB3_2": ["01:01"], "DRB4_1": ["01:03"], "DRB4_2": [""], "DRB5_1": ["NNNN"]}
    assert genotypes(cells) == genotypes({"gl": ["DRB3*01:01^DRB4*01:03"]}) == {"DRB345": ["DRB3*01:01", "DRB4*01:03"]}
    assert genotypes({"DRB345_1": ["", "DRB3*01:01"], "DRB345_2": ["", ""]}, reference=True) == {"DRB345": [ABSENT] * 2}


def test_damaged_cells_are_reported_by_line(tmp_path):
    lines = ["Typings", "", "Sample ID\tHLA-A 1\tHLA-A 2", "x\t01:01\t02:01", "y\t0,084\t03:01", "z\t01:01\t01:01"]
    (path := tmp_path / "lab.txt").write_text("\n".join(lines))
    (cell,) = (found := read(path)).damaged
    assert (cell.row, cell.sample, cell.column, cell.text) == (5, "y", "HLA-A 1", "0,084")
    assert found.typings.names(0) == {"A*01:01", "A*02:01", "A*03:01"}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": ["x", "x"], "A_1": ["01", "02"], "A_2": ["01", "02"]}, "'x' on rows 1 and 2"),
        ({"haplotype": ["A*01:01~B*08:01"], "weight": [1]}, "column named frequency"),
        ({"id": ["x"], "age": [3]}, "has no typings"),
        ({"A": ["01:01/02:01", "03:01/11:01"]}, "A slash means 'either'"),
        ({"A_1": [datetime.time(2, 1)] * 2, "A_2": [datetime.time(3, 1)] * 2}, "turned alleles into times"),
        ({"A_1": ["01"], "A_2": ["01"], "HLA-A": ["01"]}, "3 columns for the locus A"),
        ({"A_1": ["02:01g"], "A_2": ["01:01"]}, "remove the g"),
    ],
)
def test_bad_typings(columns, message):
    with pytest.raises(InputError, match=message):
        read(columns)


@pytest.fixture
def pyard(monkeypatch, tmp_path):
    """A stand-in for py-ard, whose tables are there once the file that it gives exists."""

    class PyArdError(Exception):
        pass

    def expand_mac(code):
        if code != "A*02:AB":
            raise PyArdError(code)
        return "A*02:01/A*02:02"

    groups = types.SimpleNamespace(
        g_group={"A*02:01:01:01": "A*02:01:01G", "A*02:43N": "A*02:01:01G", "A*02:05": "A*02:05:01G"},
        p_group={"A*02:01:01:01": "A*02:01P", "A*02:09:01": "A*02:01P"},
    )
    ard = types.SimpleNamespace(ars_mappings=groups, expand_mac=expand_mac, redux=lambda *_: "B*15:01/B*15:04")
    modules = {
        "pyard": {"init": lambda *_, **__: ard},
        "pyard.misc": {"get_default_db_directory": lambda: tmp_path},
        "pyard.exceptions": {"PyArdError": PyArdError},
    }
    for name, contents in modules.items():
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(**contents))
    return tmp_path / "pyard-Latest.sqlite3"


CODES = {
    "A*02:01:01G": "A*02:01 A*02:43N",
    "A*02:01P": "A*02:01 A*02:09",
    "A*02:AB": "A*02:01 A*02:02",
    "B62": "B*15:01 B*15:04",
}


@pytest.mark.parametrize("code", CODES)
def test_codes_need_pyard_and_its_tables(code, pyard, monkeypatch):
    with pytest.raises(InputError, match="pyard-import"):
        read_copy(code, None, Codes())
    pyard.touch()
    assert read_copy(code, None, Codes())[1] == frozenset(CODES[code].split())
    with pytest.raises(Damaged):
        read_copy("A*02:ZZZ", None, Codes())
    monkeypatch.setitem(sys.modules, "pyard", None)
    with pytest.raises(InputError, match="pip install py-ard"):
        read_copy(code, None, Codes())


@pytest.mark.parametrize(
    "columns",
    [
        {"Haplotype": ["B*08:01~A*01:01", "B*44:02~A*02:01"], "Freq": ["0,75", "0,25"]},
        {"haplotype": ["HLA-A*01:01-HLA-B*08:01", "A*02:01:01-B*44:02"], "frequency (%)": [75, 25]},
        {"A": ["01:01", "02:01"], "B": ["08:01", "44:02"], "count": [30, 10]},
        {"A": ["0101", "0201"], "B": ["0801", "4402"], "EUR_freq": [0.75, 0.25], "AFA_freq": [0, None]},
    ],
)
def test_frequency_tables_agree(columns):
    found = read_frequencies(Sheet(pd.DataFrame(columns)), None, None, pooled=False)
    assert found.haplotypes.to_numpy().tolist() == [["A*01:01", "B*08:01"], ["A*02:01", "B*44:02"]]
    assert found.counts / found.counts.sum() == pytest.approx([0.75, 0.25])


def test_a_tables_size_is_read_off_its_singletons():
    counts = pd.Series([100, 50, 9.9, 0.1, *[1] * 40])
    rows = pd.DataFrame({"A": [f"02:{k + 1:02}" for k in counts.index], "frequency": counts / 200})
    assert read_frequencies(Sheet(rows), None, None, pooled=False).counts.sum() == pytest.approx(200, rel=0.001)
    assert read_frequencies(Sheet(rows), None, 500, pooled=False).counts.sum() == pytest.approx(1000)


@pytest.mark.parametrize(
    ("haplotypes", "values", "message"),
    [
        (["A*01:01~B*08:01", "A*02~B*44:02"], [0.5, 0.5], "row 2: 'A\\*02' is not one allele"),
        (["A*01:01~B*08:01", "A*02:01~C*07:01"], [0.5, 0.5], "row 2: every haplotype"),
        (["A*01:01~B*08:01", "A*02:01~B*44:02"], [0.9, 0.9], "add up to 1.8"),
        (["A*01:01~B*08:01", "A*02:01~B*44:02"], [0.9, -0.1], "row 2: '-0.1' is not a frequency"),
        (["A*01:01~B*08:01", "A*02:01~B*44:02"], ["0.9", "#DIV/0!"], "row 2: '#DIV/0!' is not a frequency"),
        (["C*07:01~DQB1*02:01", "C*07:02~DQB1*06:02"], [0.5, 0.5], "typed at 'A', but"),
    ],
)
def test_bad_references(haplotypes, values, message):
    with pytest.raises(InputError, match=message):
        infer_hla(pd.DataFrame({"gl": ["A*01+A*02"]}), pd.DataFrame({"haplotype": haplotypes, "frequency": values}))


def test_first_fields_saved_as_floats_or_in_wide_digits():
    assert genotypes({"A_1": ["2.0"], "A_2": ["２４"]}) == {"A": ["A*02", "A*24"]}


def test_a_tables_numbers_are_read_in_its_own_notation(tmp_path):
    def counts(text):
        (tmp_path / "a.csv").write_text(text, encoding="utf-16")
        return read_frequencies(Sheet(tmp_path / "a.csv"), None, None, pooled=False).counts

    assert counts("A;count\n01:01;1.204.120\n02:01;1.300\n").tolist() == [1_204_120, 1300]
    with pytest.raises(InputError, match="'4.120' may have a decimal mark"):
        counts("A;count\n01:01;4.120\n02:01;125\n")
    with pytest.raises(InputError, match="'0.5x'"):
        counts("A,EUR_freq,AFA_freq\n01:01,0.5,0.5\n02:01,0.5,0.5x\n")


def test_names_stay_text_and_are_read_back(table, tmp_path):
    names = ["=1+1", "007", "NA", "-3", "a,b"]
    infer_hla(pd.DataFrame({"id": names, "gl": "A*01+A*03"}), table, method="append", output=tmp_path / "pairs.csv")
    assert "\n'=1+1," in (tmp_path / "pairs.csv").read_text()
    assert read(tmp_path / "pairs.csv").typings.samples.tolist() == names


@pytest.mark.parametrize("limit", ["reading.MOST_PEOPLE", "frequency_table.MOST_HAPLOTYPES", "problem.MOST_LOCI"])
def test_limits(limit, table, monkeypatch):
    monkeypatch.setattr(f"lecam.genomics.hla.{limit}", 1)
    with pytest.raises(InputError, match="the limit is 1"):
        infer_hla(pd.DataFrame({"gl": ["A*01+A*02", "A*02+A*03"]}), table)
