import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import lecam
from lecam import InputError, kernels
from lecam.results import folder


class OwnEstimator(LogisticRegression):
    pass


class OwnKernel(kernels.Kernel):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4).requires_grad_(False)
        self.layer.weight.copy_(torch.diag(torch.tensor([2.0, 1, 1, 1])))
        self.layer.bias.copy_(torch.tensor([5.0, 0, 0, 0]))
        self.std = np.array([0, 1.5, 0, 0])

    def forward(self, x, generator):
        return self.layer(x) + torch.tensor(self.std) * torch.randn(x.shape, generator=generator)


def files(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


@pytest.mark.parametrize(
    "options",
    [{"learner": "auto"}, {"learner": RandomForestClassifier(5)}, {"kernel": "none"}],
    ids=["default", "scikit-learn", "blend"],
)
def test_a_result_comes_back_whole(source, target, transfer, options, tmp_path):
    result = transfer(source[:500], target[target["y"] != "ant"][:500], **options)
    loaded = lecam.load(result.save(tmp_path / "first"))
    assert loaded.record == result.record
    for domain in ("target", "source", "mixed"):
        np.testing.assert_array_equal(loaded.predict_proba(target, domain), result.predict_proba(target, domain))
    assert loaded.simulator.sample(source, seed=1).equals(result.simulator.sample(source, seed=1))
    copy, original = files(loaded.save(tmp_path / "second")), files(tmp_path / "first")
    assert all(copy[name] == original[name] for name in ("result.json", "report.html", "predictions.csv"))


def test_own_classes_load_only_when_trusted(source, target, transfer, tmp_path):
    result = transfer(source, target, learner=OwnEstimator(), kernel=OwnKernel())
    path = result.save(tmp_path / "out")
    for trusted, missing in (([OwnKernel], "OwnEstimator"), ([OwnEstimator], "OwnKernel")):
        with pytest.raises(InputError, match=f"trusted=.*{missing}"):
            lecam.load(path, trusted)
    loaded = lecam.load(path, trusted=[OwnEstimator, OwnKernel])
    np.testing.assert_array_equal(loaded.predict(target), result.predict(target))
    assert loaded.simulator.sample(source).equals(result.simulator.sample(source))


def test_what_cannot_be_saved_is_refused_before_training(source, target, transfer, tmp_path):
    stages, kernel = [], OwnKernel()
    kernel.extra = lambda x: x
    for options in (
        {"learner": make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression())},
        {"kernel": kernel},
    ):
        with pytest.raises(InputError, match="cannot be saved"):
            transfer(source, target, output=tmp_path / "out", progress=stages.append, **options)
    assert stages == []


def test_a_model_file_cannot_name_other_classes(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "out")
    (path / "checksums.json").unlink()
    (path / "model.safetensors").write_bytes(
        (path / "model.safetensors").read_bytes().replace(b'"Outcome"', b'"Trusted"')
    )
    with pytest.raises(InputError, match="damaged"):
        lecam.load(path)


def test_only_a_result_is_replaced_and_only_when_asked(saved, tmp_path):
    result, path = lecam.load(saved), shutil.copytree(saved, tmp_path / "out")
    with pytest.raises(InputError, match="--overwrite"):
        result.save(path)
    assert files(lecam.load(path).save(path, overwrite=True)).keys() == files(saved).keys()
    (path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="also holds notes.txt"):
        result.save(path, overwrite=True)
    with pytest.raises(InputError, match="not a lecam result"):
        result.save(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="is a file"):
        result.save(path / "notes.txt", overwrite=True)
    assert (path / "notes.txt").read_text() == "mine"


def test_a_folder_that_holds_an_input_is_not_replaced(saved, source, tmp_path):
    path = shutil.copytree(saved, tmp_path / "out")
    with pytest.raises(InputError, match="holds the input to_label.csv"):
        lecam.transfer(source, path / "to_label.csv", "y", output=path, overwrite=True)


@pytest.mark.parametrize("moment", ["writing", "swapping"])
@pytest.mark.parametrize("replacing", [False, True])
def test_an_interruption_while_saving_loses_nothing(saved, tmp_path, monkeypatch, moment, replacing):
    path, rename = tmp_path / "out", Path.rename
    if replacing:
        shutil.copytree(saved, path)

    def interrupt(*_):
        raise KeyboardInterrupt

    if moment == "writing":
        monkeypatch.setattr(folder, "write_record", interrupt)
    else:
        monkeypatch.setattr(Path, "rename", lambda self, to: interrupt() if self.name == "new" else rename(self, to))
    with pytest.raises(KeyboardInterrupt):
        lecam.load(saved).save(path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path] * replacing
    assert not replacing or files(path) == files(saved)


@pytest.mark.parametrize("name", ["result.json", "model.safetensors", "monitor.safetensors", "checksums.json"])
def test_a_truncated_file_is_named(saved, tmp_path, name):
    path = shutil.copytree(saved, tmp_path / "out")
    (path / name).write_bytes((path / name).read_bytes()[:100])
    with pytest.raises(InputError, match=f"damaged: {name}"):
        lecam.load(path)


@pytest.mark.parametrize("name", ["result.json", "model.safetensors"])
def test_a_file_from_another_run_is_noticed(saved, tmp_path, name):
    path = shutil.copytree(saved, tmp_path / "out")
    shutil.copy(Path(__file__).parent / "format_1" / "simulate" / name, path)
    with pytest.raises(InputError, match=f"{name} is not the one that was saved"):
        lecam.load(path)


def test_a_newer_format_is_refused(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "out")
    (path / "result.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="newer lecam"):
        lecam.load(path)


def test_loading_and_predicting_need_neither_torch_nor_scikit_learn(saved):
    code = (
        f"import sys, lecam; lecam.load(r'{saved}').predict(r'{saved / 'to_label.csv'}'); "
        f"print({{'torch', 'sklearn'}} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


@pytest.mark.parametrize("strategy", ["simulate", "blend"])
def test_results_of_format_1_still_open(strategy):
    """These folders were saved by version 0.1.0, and must never be regenerated."""
    path = Path(__file__).parent / "format_1" / strategy
    result, rows = lecam.load(path), pd.read_csv(path / "to_label.csv").sort_values("target_row")
    expected, record = pd.read_csv(path / "predictions.csv"), json.loads((path / "result.json").read_text())
    np.testing.assert_allclose(result.predict_proba(rows), expected.filter(like="probability"), atol=1e-6)
    assert (result.strategy, result.verdict, result.to_dict()["risk"]) == (strategy, record["verdict"], record["risk"])
    assert result.simulator.describe() == record["simulator"]
    assert result.predict_proba(rows, "mixed").sum(1) == pytest.approx(1)
    assert result.verdict.capitalize() in result.report()


def test_a_result_with_checksums_and_a_watch_still_opens():
    """This folder was saved by version 0.3.0, and must never be regenerated. Its report was dropped."""
    path = Path(__file__).parent / "format_1" / "monitored"
    rows = pd.read_csv(path / "to_label.csv")
    found = lecam.monitor(path, [rows, rows.assign(c=rows["c"] + 3)])
    assert [(batch.alarm, batch.gap < 0.05) for batch in found.batches] == [(False, True), (True, False)]


def test_results_of_the_other_fields_in_format_1_still_open():
    """These folders were saved by version 0.2.0, and must never be regenerated. Their reports were dropped."""
    home = Path(__file__).parent / "format_1"
    for name, data in (("images", home / "images.npz"), ("cells", home / "cells" / "target.h5ad"), ("control", None)):
        result, record = lecam.load(home / name), json.loads((home / name / "result.json").read_text())
        assert (result.verdict, result.to_dict()["risk"]) == (record["verdict"], record["risk"])
        assert result.simulator.describe()["steps"] == record["simulator"]["steps"]
        assert result.verdict.capitalize() in result.report()
        if data:
            found = result.predictions(data).filter(like="probability")
            expected = pd.read_csv(home / name / "predictions.csv")[found.columns][: len(found)]
            np.testing.assert_allclose(found, expected, atol=0.02)  # some processors compute in bfloat16
    result.policy.reset()
    assert [result.policy([reading])[0] for reading in (4.0, 1.0)] == pytest.approx([-3.9966276, -0.5017887])
