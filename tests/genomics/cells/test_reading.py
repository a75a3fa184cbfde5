"""Counts and genes as people keep them."""

import anndata
import numpy as np
import pytest
from scipy import sparse

import lecam
from lecam.genomics.cells import matrices
from lecam.genomics.cells.files import open_cells, write_cells
from lecam.genomics.cells.genes import Overlap


def logged(cells):
    return cells.X.astype(float).log1p()


def in_layer(cells):
    return anndata.AnnData(logged(cells), cells.obs, cells.var, layers={"counts": cells.X})


def in_raw(cells):
    scaled = anndata.AnnData(cells.X[:, :20].toarray() - 0.5, cells.obs, cells.var.iloc[:20])
    scaled.raw = cells
    return scaled


def with_x(convert):
    return lambda cells: anndata.AnnData(convert(cells.X), cells.obs, cells.var)


def ensembl(cells, version=""):
    cells.var_names = [f"ENSG{int(name[4:]):011}{version}" for name in cells.var_names]
    return cells


FORMS = {
    "layer": in_layer,
    "raw": in_raw,
    "only a layer": lambda cells: anndata.AnnData(None, cells.obs, cells.var, layers={"raw_counts": cells.X}),
    "dense": with_x(lambda x: x.toarray().astype(np.float32)),
    "by column": with_x(sparse.csc_matrix),
    "small integers": with_x(lambda x: x.astype(np.uint8)),
    "shuffled genes": lambda cells: cells[:, np.random.default_rng(0).permutation(cells.n_vars)].copy(),
}


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_probabilities(result, target, form, on_disk, tmp_path, monkeypatch):
    expected, data = result.predict_proba(target), FORMS[form](target)
    monkeypatch.setattr(matrices, "BLOCK_ENTRIES", 70_000)
    if on_disk:
        write_cells(data, data := tmp_path / "cells.h5ad")
    assert result.predict_proba(data) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("convert", "cause"),
    [
        (lambda x: x.astype(float).log1p(), r"\.X has fractions.*normalised"),
        (lambda x: x.toarray() - 1, "negative values"),
        (lambda x: np.rint(1e6 * x.toarray() / x.sum(1).A), "rounded CPM"),
        (lambda x: sparse.vstack([x[:700], x[700:] / 3]).tocsr(), "does not hold raw counts"),
        (lambda x: np.where(x.toarray() == 2, np.nan, x.toarray()), "missing or infinite"),
        (lambda x: 0 * x, "Only 0 cells"),
    ],
)
def test_values_that_are_not_counts_are_refused(source, target, convert, cause):
    with pytest.raises(lecam.InputError, match=cause):
        lecam.transfer_cells(source, with_x(convert)(target), "cell_type")


def test_an_oddly_named_layer_is_suggested_and_can_be_chosen(target):
    cells = anndata.AnnData(logged(target), target.obs, target.var, layers={"spliced": target.X})
    with pytest.raises(lecam.InputError, match="'spliced', say so with --layer"), open_cells(cells):
        pass
    with open_cells(cells, layer="spliced") as opened:
        assert opened.matrix is cells.layers["spliced"]


def overlap(source, target, column=None):
    with open_cells(source, "source") as ours, open_cells(target, "target") as theirs:
        found = Overlap.of(ours, theirs, column)
        return found, theirs.take(np.arange(len(target)), found.target, len(found.genes))


def test_symbols_against_ensembl_ids_is_an_error_unless_a_column_bridges_them(source, target):
    target.var["symbol"] = target.var_names
    with pytest.raises(lecam.InputError, match="named by symbols.*by Ensembl ids"):
        overlap(source, ensembl(target))
    assert overlap(source, target, "symbol")[0].counts["shared"] == 300


def test_versions_are_ignored_and_the_overlap_is_reported(source, target):
    found, _ = overlap(ensembl(source[:, :250].copy(), ".7"), ensembl(target[:, 100:].copy()))
    assert found.counts == {"source": 250, "target": 200, "shared": 150}
    assert found.findings[0].message.startswith("150 genes are shared")


def test_repeated_genes_are_summed_and_case_is_reported(source, target):
    expected = target[:, ["GENE0", "GENE1"]].X.sum(1).A1
    target.var["name"] = ["Gene0", "Gene0", *target.var_names[2:]]
    found, counts = overlap(source, target, "name")
    assert (counts[:, [0]].toarray().ravel() == expected).all()
    assert {"gene_case", "repeated_genes"} <= {finding.code for finding in found.findings}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label": "cel_type"}, "Did you mean 'cell_type'"),
        ({"layer": "umis"}, "has a layer 'umis'"),
        ({"gene_column": "symbol"}, "column 'symbol' in var"),
        ({"max_risk": 5}, "for 5%, give 0.05"),
        ({"target": "absent.h5ad"}, "does not exist"),
        ({"target": __file__}, "not an .h5ad file"),
        ({"target": np.ones((3, 3))}, "must be an AnnData"),
    ],
)
def test_bad_arguments_name_their_cause(source, target, change, cause):
    with pytest.raises(lecam.InputError, match=cause):
        lecam.transfer_cells(**{"source": source, "target": target, "label": "cell_type"} | change)


def test_labels_that_cannot_be_learned_are_refused(source, target):
    for labels, cause in (("same", "at least two types"), (source.obs_names, "Is it the right column")):
        source.obs["other"] = labels
        with pytest.raises(lecam.InputError, match=cause):
            lecam.transfer_cells(source, target, "other")


def test_new_cells_may_lack_a_few_genes_but_not_many(result, target):
    with pytest.warns(UserWarning, match="GENE0"):
        assert np.mean(result.predict(target[:, 2:]) == result.predict(target)) > 0.98
    with pytest.raises(lecam.InputError, match="absent from the data"):
        result.predict(target[:, 100:])
