"""Tables longer than a fit takes, with the limits scaled down."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import lecam
from lecam.data import delimited, limits
from lecam.data.stream import Stream
from lecam.learners import lesson

FILES = ("result.json", "predictions.csv", "to_label.csv")


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "FITTED_ROWS", 1500)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 10_000)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50_000)


@pytest.fixture(scope="module")
def tables(rows, degrade, tmp_path_factory):
    """A source sorted by class and a target, each also as a CSV file and as a folder of Parquet files."""
    folder = tmp_path_factory.mktemp("long")
    source = rows(6000, 0).sort_values("y", ignore_index=True).round(5)
    target = degrade(rows(7000, 1)).round(5).assign(id=[f"{k:05}" for k in range(7000)])
    for name, frame in (("source", source), ("target", target.drop(columns="y"))):
        frame.to_csv(folder / f"{name}.csv", index=False)
        dd.from_pandas(frame, npartitions=12).to_parquet(folder / name)
    return folder, source, target


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster


def saved(source, target, output, **options):
    lecam.transfer(source, target, "y", id="id", learner="linear", output=output, **options)
    return [(output / name).read_text() for name in FILES]


def test_every_form_of_a_long_table_gives_one_result(tables, tmp_path):
    folder, source, target = tables
    rows = target.drop(columns="y")
    expected = saved(source, rows, tmp_path / "frames")
    assert saved(folder / "source.csv", folder / "target.csv", tmp_path / "csv") == expected
    assert saved(folder / "source", folder / "target", tmp_path / "parquet") == expected
    assert (
        saved(dd.from_pandas(source, npartitions=5), dd.read_parquet(folder / "target"), tmp_path / "dask") == expected
    )

    result, written = lecam.load(tmp_path / "csv"), pd.read_csv(tmp_path / "csv/predictions.csv", dtype={"id": str})
    assert result.record.rows == {
        "source": 6000,
        "target": 7000,
        "labelled": 0,
        "source_fitted": 1500,
        "target_fitted": 1500,
    }
    assert written["id"].tolist() == target["id"].tolist()
    assert result.risk.lower < (written["prediction"] != target["y"]).mean() < result.risk.upper
    top = pd.read_csv(tmp_path / "csv/to_label.csv").head(200)
    assert (top["id"] + 1 == top["target_row"]).all()
    assert result.certify(top.assign(y=target["y"].to_numpy()[top["id"]])).risk.basis == "labels"


def test_labels_in_a_long_target_certify_whether_all_or_few(tables):
    _, source, target = tables
    assert lecam.transfer(source, target, "y", learner="linear").record.rows["labelled"] == 1500
    few = target.assign(y=target["y"].where(target.index % 70 == 0))
    result = lecam.transfer(source, few, "y", learner="linear", random_sample=True)
    assert (result.record.rows["labelled"], result.risk.basis) == (100, "labels")


def test_a_rare_class_is_kept_at_its_true_share(rows):
    """It is indistinguishable from the ants, so its probability is just its share among those."""
    source = rows(60_000, 0)
    source.loc[source.index[source["y"] == "ant"][:60], "y"] = "rare"
    result = lecam.transfer(source, rows(1000, 1).drop(columns="y"), "y", learner="linear")
    assert result.record.by_class[3]["source_share"] == pytest.approx(0.001, rel=0.05)
    assert result.predict_proba(rows(3000, 2))[:, 3].mean() == pytest.approx(0.001, rel=0.3)


def test_one_network_serves_where_rows_are_plenty(rows, degrade, monkeypatch):
    monkeypatch.setattr(limits, "FITTED_ROWS", 10_000)
    monkeypatch.setattr(lesson, "PLENTY", 2000)
    target = degrade(rows(3000, 1))
    result = lecam.transfer(rows(3000, 0), target.drop(columns="y"), "y", learner="network")
    assert len(result.contents.predictor.models["source"].weights[0]) == 1
    assert result.risk.lower < (result.predict(target) != target["y"]).mean() < result.risk.upper < 0.15


def test_simulated_rows_do_not_depend_on_the_chunks(tables, saved_result, tmp_path):
    folder, source, _ = tables
    expected = saved_result.simulator.sample(source[list("abcd")].to_numpy(), seed=3)
    assert np.std(expected[:, 1] - source["b"]) == pytest.approx(1.5, rel=0.1)
    for name in ("source.csv", "source"):
        assert saved_result.write_simulated(folder / name, tmp_path / "s.parquet", seed=3) == 6000
        written = pd.read_parquet(tmp_path / "s.parquet")
        np.testing.assert_array_equal(written[list("abcd")], expected)
        assert written["y"].tolist() == source["y"].tolist()


def test_a_late_bad_row_leaves_no_output(tables, saved_result, tmp_path):
    (path := tmp_path / "t.csv").write_text((tables[0] / "target.csv").read_text() + "oops,1,1,1,x\n")
    with pytest.raises(lecam.InputError, match="line 7002"):
        saved_result.write_predictions(path, tmp_path / "p.csv")
    assert list(tmp_path.iterdir()) == [path]


def test_a_cluster_gives_the_same_results_though_a_worker_dies(tables, cluster, lecam_command, tmp_path):
    folder, address = tables[0], cluster.scheduler_address
    expected = saved(folder / "source", folder / "target", tmp_path / "out")
    assert saved(folder / "source", folder / "target.csv", tmp_path / "there", scheduler=address) == expected
    for command, name in (("predict", "target"), ("simulate", "source")):
        lecam_command(command, "out", folder / name, "-o", "here.csv")
        lecam_command(command, "out", folder / name, "-o", "there.csv", "--scheduler", address)
        assert (tmp_path / "here.csv").read_text() == (tmp_path / "there.csv").read_text()

    contents, killed = lecam.load(tmp_path / "out").contents, tmp_path / "killed"

    def answer_or_die(table):
        if table.frame.index[0] > 3000 and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return contents.predictor.scores(contents.predictor.encode(table.frame, table.name))

    with Client(cluster) as client:
        scores = np.concatenate(
            list(Stream(dd.read_parquet(folder / "target"), client).map(answer_or_die, contents.reading()))
        )
    assert int(killed.read_text()) != os.getpid()
    np.testing.assert_array_equal(scores, lecam.load(tmp_path / "out").predict_proba(folder / "target"))


def test_a_worker_reports_bad_input_as_such(tables, cluster, saved_result):
    with pytest.raises(lecam.InputError, match="absent from the frame: 'a'"):
        saved_result.predict(tables[2].drop(columns="a"), scheduler=cluster.scheduler_address)
    with pytest.raises(lecam.InputError, match="No Dask scheduler"):
        saved_result.predict(tables[2], scheduler="nonsense://")


def test_a_code_spelt_like_a_missing_cell_is_kept_in_every_chunk(tables, transfer, tmp_path):
    _, source, target = tables
    region = {"ant": "EU", "bee": "NA", "cat": "APAC"}
    source, target = (frame.assign(region=frame["y"].map(region)).sort_values("region") for frame in (source, target))
    target.to_csv(tmp_path / "t.csv", index=False)
    result = transfer(source, target)
    np.testing.assert_allclose(result.predict_proba(tmp_path / "t.csv"), result.predict_proba(target))


def test_labels_written_as_na_take_up_no_room(tables, tmp_path):
    for name, frame in zip(("s.csv", "t.csv"), tables[1:], strict=True):
        frame.assign(y=frame["y"].where(frame.index % 10 == 0)).to_csv(tmp_path / name, index=False, na_rep="NA")
    rows = lecam.transfer(tmp_path / "s.csv", tmp_path / "t.csv", "y", learner="linear", random_sample=True).record.rows
    assert (rows["source_fitted"], rows["labelled"]) == (600, 700)


def test_changing_a_long_target_afterwards_does_not_change_its_predictions(tables, tmp_path):
    target = tables[2].drop(columns="y")
    result = lecam.transfer(tables[1], target, "y", learner="linear")
    expected = result.predict(target).tolist()
    target.sort_values("b", inplace=True)
    assert pd.read_csv(result.save(tmp_path / "out") / "predictions.csv")["prediction"].tolist() == expected


def test_columns_that_the_model_does_not_use_need_not_be_readable(tables, saved_result):
    target = tables[2]
    odd = target.assign(day="01/02/2026", weight=["n.d.", *["1.5"] * 6999], blob=b"\xff")
    np.testing.assert_array_equal(saved_result.predict(odd), saved_result.predict(target))
