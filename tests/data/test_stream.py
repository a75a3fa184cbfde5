import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lecam.data import delimited, limits
from lecam.data.files import read_table
from lecam.data.interpreting import Reading
from lecam.data.stream import Stream
from lecam.data.writing import format_of, write_pieces
from lecam.errors import InputError

ROWS = 3000
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "mass": RNG.uniform(0, 2000, ROWS).round(3),
        "count": np.where(np.arange(ROWS) == 2500, np.nan, RNG.integers(9, size=ROWS)),
        "site": ["Bern"] * (ROWS - 1) + ["Zürich"],
        "note": RNG.choice(["plain", 'a "quote"', "two\nlines", "a;b,c"], ROWS),
    }
)
CSV = FRAME.to_csv(index=False)
FORMS = {
    "plain.csv": CSV.encode(),
    "windows.csv": FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "utf16.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "titled.csv": f"Weighings\n\n{CSV.replace('plain' + chr(10), 'plain' + chr(10) * 2)}Total,12,,\n\n".encode(),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 9000)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)


def streamed(source):
    chunks = list(Stream(source).map(lambda table: table.frame, Reading()))
    assert len(chunks) > 2
    return pd.concat(chunks)


def assert_is_the_frame(frame):
    pd.testing.assert_frame_equal(frame.astype(object), FRAME.astype(object), check_index_type=False)


@pytest.mark.parametrize("name", FORMS)
def test_chunks_of_a_messy_file_add_up_to_the_clean_table(tmp_path, name):
    (path := tmp_path / name).write_bytes(FORMS[name])
    assert_is_the_frame(streamed(path))
    assert_is_the_frame(read_table(path).frame)


def test_empty_rows_are_counted_across_chunks(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n" + "1.5,2\n\n\n" * 5000)
    assert read_table(path).cells.gaps == 2 * 4999


def test_a_late_fault_names_its_line(tmp_path):
    (path := tmp_path / "t.csv").write_text("Title\n\na,b\n" + "1.5,2\n" * 5000 + "oops,3\n" + "1.5,2\n" * 100)
    with pytest.raises(InputError, match="line 5004, column 'a': 'oops'"):
        streamed(path)


def test_the_first_rows_settle_the_decimal_mark_for_all(tmp_path):
    (path := tmp_path / "t.tsv").write_text("a\tb\n0,5\t1.234\n" + "1\t1.234\n" * 5000)
    assert set(streamed(path)["b"]) == {1234}
    path.write_text("a\tb\n" + "1\t1.234\n" * 2500 + "1\t2\n" * 5000 + "0,5\t2\n")
    with pytest.raises(InputError, match="decimal commas after line"):
        streamed(path)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for k in range(12):
        FRAME[250 * k : 250 * (k + 1)].to_parquet(tmp_path / f"part.{k}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_is_the_frame(streamed(tmp_path))
    FRAME.drop(columns="site").to_parquet(tmp_path / "part.12.parquet")
    with pytest.raises(InputError, match="part.12.parquet and part.0.parquet differ in columns: 'site'"):
        read_table(tmp_path)


def test_columns_kept_in_folder_names_or_as_a_range_come_back(tmp_path):
    FRAME.to_parquet(tmp_path / "sites", partition_cols=["site"])
    assert_is_the_frame(read_table(tmp_path / "sites").frame[list(FRAME)])
    FRAME.set_axis(pd.RangeIndex(10, 10 + ROWS, name="id")).to_parquet(tmp_path / "t.parquet", row_group_size=700)
    assert streamed(tmp_path / "t.parquet")["id"].tolist() == list(range(10, 10 + ROWS))


def test_a_sample_is_uniform_and_the_same_however_the_table_is_cut(tmp_path):
    (path := tmp_path / "t.csv").write_text(CSV)
    first, second = (Stream(source).sample(300, seed=1) for source in (path, FRAME))
    assert (first.total, len(first.cells.frame)) == (ROWS, 300)
    assert first.cells.positions.equals(second.cells.positions)
    np.testing.assert_array_equal(second.cells.frame["mass"], FRAME["mass"][first.cells.positions])
    places = np.concatenate([Stream(FRAME).sample(300, seed).cells.positions for seed in range(20)])
    assert stats.kstest(places / ROWS, "uniform").pvalue > 0.01


def test_rare_values_are_kept_and_weighted_back():
    frame = pd.DataFrame({"y": ["common"] * 19_900 + ["rare"] * 97 + ["rarest"] * 3})
    drawn = Stream(frame).sample(500, seed=0, label="y", keep_rare=True)
    y = drawn.cells.frame["y"]
    assert (y.value_counts()[["rare", "rarest"]].tolist(), drawn.is_uniform.sum()) == ([50, 3], 500)
    assert pd.Series(drawn.worth).groupby(y.to_numpy()).sum().tolist() == pytest.approx([19_900, 97, 3])


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_pieces_make_one_file(tmp_path, suffix):
    form = format_of(path := tmp_path / f"t.{suffix}")
    write_pieces(form, Stream(FRAME).map(lambda table: form.piece(table.frame), Reading()), path)
    assert_is_the_frame(read_table(path).frame)


def test_too_many_columns_are_refused_from_the_first_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100_000)
    (path := tmp_path / "t.csv").write_text("1," * 1_000_000)
    for source in (path, np.zeros((2, 20_001))):
        with pytest.raises(InputError, match="columns, and at most 20,000"):
            read_table(source)
