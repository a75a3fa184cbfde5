"""The whole job: accuracy, "unknown", the gate, the certificate and the folder."""

import json
import shutil
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest

import lecam
from lecam.genomics.cells.demo import Tissue
from lecam.genomics.cells.files import write_cells

TISSUE = Tissue.random(5, 200)


def transfer(source, target, **options):
    """The result, its answers and the truth, which it is not shown."""
    truth = target.obs.pop("cell_type").to_numpy(str)
    result = lecam.transfer_cells(source, target, "cell_type", **options)
    return result, result.predict(target), truth


def codes(result):
    return {finding.code for finding in result.findings}


def test_a_planted_kernel_deploys_with_honest_figures(result, target, truth):
    error, unadapted = (np.mean(result.predict(target, domain) != truth) for domain in ("target", "source"))
    assert result.verdict == "deploy"
    assert result.risk.lower <= error <= result.risk.upper < 0.2
    assert error < min(unadapted, 0.05)
    assert 1 - result.predict_proba(target).max(1).mean() == pytest.approx(error, abs=0.01)
    assert [row["target_share"] for row in result.record.by_class] == pytest.approx([0.5, 0.3, 0.1, 0.1], abs=0.04)


def test_the_source_model_stays_whole_and_mixed_cells_are_routed(result, source, target):
    assert (result.predict(source, "source") == source.obs["cell_type"]).all()
    both = anndata.concat([source[:100], target[:100]])
    apart = np.concatenate([result.predict(source[:100], "source"), result.predict(target[:100])])
    assert np.mean(result.predict(both, "mixed") == apart) > 0.98


def test_a_cell_is_judged_alone(result, target):
    assert result.predict_proba(target[7:8]) == pytest.approx(result.predict_proba(target)[7:8], abs=1e-6)


def test_a_type_that_the_source_lacks_is_unknown_and_withholds_the_deploy():
    capture = np.random.default_rng(0).lognormal(0, 0.6, 200)
    target = TISSUE.read(500, 400, shares=[2, 2, 1, 1, 4], capture=capture, seed=1)
    result, answers, truth = transfer(TISSUE.read(400, 10_000, shares=[1, 1, 1, 1, 0]), target)
    assert np.mean(answers[truth == "type 5"] == "unknown") > 0.97
    assert np.mean(answers[truth != "type 5"] == truth[truth != "type 5"]) > 0.98
    assert result.verdict != "deploy" and "new_type" in codes(result)
    markers = target.var_names[TISSUE.levels[4] > TISSUE.levels[:4].max(0)]
    assert set(result.record.simulator["new_groups"][0]["genes"]) <= set(markers)

    target.obs["cell_type"] = truth
    assert result.certify(target).risk.estimate < 0.02  # "unknown" is the right answer for them


def test_a_type_first_met_in_a_later_batch_is_unknown():
    known = [1, 1, 1, 1, 0]
    result, answers, _ = transfer(TISSUE.read(300, 10_000, shares=known), TISSUE.read(300, 500, shares=known, seed=1))
    assert "unknown" not in answers
    assert np.mean(result.predict(TISSUE.read(100, 500, shares=[0, 0, 0, 0, 1], seed=2)) == "unknown") > 0.9


def test_a_type_that_has_moved_halfway_to_another_is_not_deployed():
    levels = TISSUE.levels.copy()
    levels[0] = 0.4 * levels[0] + 0.6 * levels[1]
    target = replace(TISSUE, levels=levels).read(800, 500, seed=1)
    result, answers, truth = transfer(TISSUE.read(800, 10_000), target, max_risk=0.1)
    assert np.mean(answers != truth) > 0.1
    assert result.verdict != "deploy"


def test_other_donors_get_labels_but_no_estimate():
    levels = TISSUE.levels + np.random.default_rng(0).normal(0, 0.5, TISSUE.levels.shape)
    result, answers, truth = transfer(TISSUE.read(500, 10_000), replace(TISSUE, levels=levels).read(500, 800, seed=1))
    assert (result.verdict, result.risk.estimate) == ("refuse", None)
    assert np.mean(answers == truth) > 0.98


def test_one_type_alone_cannot_show_the_capture():
    target = TISSUE.read(300, 300, shares=[1, 0, 0, 0, 0], seed=1)
    result, answers, _ = transfer(TISSUE.read(900, 10_000, shares=[5, 1, 1, 1, 1]), target)
    assert result.verdict != "deploy" and "one_type" in codes(result)
    assert np.mean(answers == "type 1") > 0.98


def test_labels_from_the_top_of_the_list_certify(result, folder, target, truth):
    top = pd.read_csv(folder / "to_label.csv").head(200)
    top["cell_type"] = truth[top["target_row"] - 1]
    assert result.certify(top.iloc[50:]).risk.basis == "simulation" and "labels_not_random" in codes(result)
    wrong = result.predict(target)[top["target_row"] - 1] != top["cell_type"]
    assert result.certify(top).risk.estimate == pytest.approx(wrong.mean())
    assert result.certify(pd.concat([top, top]).drop(columns="target_row")).record.rows["labelled"] == 200
    assert (
        result.certify(top.assign(cell_type=top["cell_type"].sample(frac=1, random_state=0).array)).verdict == "refuse"
    )
    with pytest.raises(lecam.InputError, match="'stranger'"):
        result.certify(top.assign(cell="stranger"))


def test_cells_that_were_trained_on_cannot_certify(result, source):
    assert result.certify(source, random_sample=True).risk.basis == "simulation"
    assert "labels_trained_on" in codes(result)


def test_simulated_cells_look_like_the_targets(result, source, target, tmp_path):
    assert result.write_simulated(source, tmp_path / "simulated.h5ad", 0) == len(source)
    simulated = anndata.read_h5ad(tmp_path / "simulated.h5ad")[:, target.var_names]
    assert np.median(simulated.X.sum(1).A1) == pytest.approx(np.median(target.X.sum(1).A1), rel=0.1)
    assert (simulated.obs["cell_type"] == source.obs["cell_type"]).all()
    with pytest.raises(lecam.InputError, match="is an input"):
        result.write_simulated(tmp_path / "simulated.h5ad", tmp_path / "simulated.h5ad", 0)


def test_the_command_labels_a_copy_and_target_labels_only_certify(
    lecam_command, tmp_path, result, source, target, truth
):
    expected, target.obs["cell_type"] = result.predict_proba(target), truth
    target.obsm["X_umap"] = np.ones((len(target), 2))
    write_cells(source, tmp_path / "source.h5ad")
    write_cells(target, path := tmp_path / "target.h5ad")
    before, command = path.read_bytes(), ["cells", "source.h5ad", "target.h5ad", "--label", "cell_type", "-o", "out"]
    record = json.loads(lecam_command(*command, "--json").stdout)
    assert (record["verdict"], record["risk"]["basis"]) == ("deploy", "labels")

    copy = anndata.read_h5ad(tmp_path / "out" / "target.h5ad")
    assert path.read_bytes() == before and (copy.X != target.X).nnz == 0 and "X_umap" in copy.obsm
    assert copy.obsm["lecam_probabilities"] == pytest.approx(expected, abs=1e-6)
    assert list(copy.obs["lecam_prediction"]) == list(pd.read_csv(tmp_path / "out" / "predictions.csv")["prediction"])
    assert list(copy.obs["lecam_prediction"]) == list(copy.uns["lecam_classes"][expected.argmax(1)])
    assert "--overwrite" in lecam_command(*command, status=2).stderr


def test_untidy_labels_and_empty_cells(tmp_path):
    source, target = TISSUE.read(200, 5000), TISSUE.read(100, 300, seed=1)
    names = {"type 1": "CD4/CD8", "type 2": "<script>$x$", "type 3": "=SUM(A1)", "type 4": "_b"}
    labels = source.obs["cell_type"].replace(names).to_list()
    source.obs["cell_type"] = [None, "Unknown", "one of a kind", *labels[3:]]
    target.X = target.X.multiply(np.arange(100)[:, None] > 0).tocsr()
    result, answers, truth = transfer(source, target, output=tmp_path / "out")
    assert answers[0] == "unknown" and (answers[1:] == pd.Series(truth[1:]).replace(names)).all()
    assert {"unlabelled_source", "rare_type", "empty_cells"} <= codes(result)
    assert "<script>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    again = lecam.load(tmp_path / "out").save(tmp_path / "again")
    assert list(anndata.read_h5ad(again / "target.h5ad").obs["lecam_prediction"]) == list(answers)


@pytest.mark.parametrize("name", ["result.json", "model.safetensors", "target.h5ad"])
def test_a_folder_that_is_cut_short_is_reported(folder, tmp_path, name):
    path = shutil.copytree(folder, tmp_path / "out") / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(lecam.InputError, match=f"damaged: {name}"):
        lecam.load(tmp_path / "out").save(tmp_path / "again")


def test_too_many_genes_are_refused(source, target, monkeypatch):
    monkeypatch.setattr("lecam.genomics.cells.genes.MOST_GENES", 100)
    with pytest.raises(lecam.InputError, match="300 genes are shared, and the limit is 100"):
        lecam.transfer_cells(source, target, "cell_type")
