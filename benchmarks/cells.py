"""Label transfer on real single cells, beside logistic regression on the source as it is and thinned."""

import argparse
import time

import anndata
import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.common import DATA
from lecam import transfer_cells

LABEL = "cell_type"


def pair(source: str, target: str) -> list[anndata.AnnData]:
    """Two data sets on their shared genes, sorted by name."""
    sides = [anndata.read_h5ad(DATA / "genomics" / "single_cell" / f"{name}.h5ad") for name in (source, target)]
    genes = sorted(set(sides[0].var_names) & set(sides[1].var_names))
    return [side[:, genes].copy() for side in sides]


def thinned(cells: anndata.AnnData, p: float, seed: int) -> anndata.AnnData:
    counts = np.random.RandomState(seed).binomial(cells.X.toarray(), p)
    return anndata.AnnData(sparse.csr_matrix(counts), cells.obs, cells.var)


def by_lecam(source: anndata.AnnData, target: anndata.AnnData, seed: int) -> tuple[np.ndarray, np.ndarray, str]:
    """The answers, their probabilities and the verdict, with the target's labels hidden."""
    hidden = anndata.AnnData(target.X, target.obs[[]], target.var)
    result = transfer_cells(source, hidden, LABEL, seed=seed)
    probabilities, risk = result.predict_proba(hidden), result.risk
    estimate = "" if risk.basis is None else f" {1 - risk.estimate:.1%} ({1 - risk.upper:.1%} to {1 - risk.lower:.1%})"
    return np.array(result.classes)[probabilities.argmax(1)], probabilities.max(1), result.verdict + estimate


def by_peer(name: str, source: anndata.AnnData, target: anndata.AnnData, seed: int) -> np.ndarray:
    def features(counts: np.ndarray) -> np.ndarray:
        return np.log1p(1e4 * counts / counts.sum(1, keepdims=True).clip(1))

    x, y, z = source.X.toarray(), source.obs[LABEL].to_numpy(str), target.X.toarray()
    model, rng = LogisticRegression(max_iter=1000), np.random.default_rng(seed)
    if name == "ceiling":
        folds = PredefinedSplit(np.arange(len(z)) % 5)
        return cross_val_predict(model, features(z), target.obs[LABEL].to_numpy(str), cv=folds)
    if name == "thinned source":
        x, y = np.tile(x, (5, 1)), np.tile(y, 5)
        x = rng.binomial(x, (rng.choice(z.sum(1), len(x)) / x.sum(1)).clip(max=1)[:, None])
    return model.fit(features(x), y).predict(features(z))


def compare(title: str, source: anndata.AnnData, targets: dict[int, anndata.AnnData], peers: list[str]) -> None:
    print(title)
    for name in [*peers, "lecam"]:
        rows, notes = [], []
        for seed, target in targets.items():
            truth, start = target.obs[LABEL].to_numpy(str), time.process_time()
            if name == "lecam":
                answers, stated, verdict = by_lecam(source, target, seed)
                notes.append(f"{verdict}, stated {stated.mean():.1%}, unknown {np.sum(answers == 'unknown')}")
            else:
                answers = by_peer(name, source, target, seed)
            seconds, f1 = (
                time.process_time() - start,
                f1_score(truth, answers, labels=np.unique(truth), average="macro"),
            )
            rows.append((100 * np.mean(answers == truth), 100 * f1, seconds))
        (accuracy, f1, seconds), least = np.mean(rows, axis=0), np.min(rows, axis=0)
        print(f"  {name:<16}{accuracy:.2f} / {f1:.2f}  worst {least[0]:.2f} / {least[1]:.2f}  {seconds:.1f} CPU s")
        print("".join(f"    {note}\n" for note in notes), end="", flush=True)


def remove_each_type(title: str, source: anndata.AnnData, target: anndata.AnnData, seed: int) -> None:
    print(f"{title}: unknown among the removed type's cells / among the others")
    for name in np.unique(truth := target.obs[LABEL].to_numpy(str)):
        answers, _, verdict = by_lecam(source[source.obs[LABEL] != name], target, seed)
        own, others = (np.mean(answers[cells] == "unknown") for cells in (truth == name, truth != name))
        print(f"  {name:<16}{own:.1%} / {others:.1%}  {verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["columns", "unknown", "unknown-thinned", "few-types", "reversed", "cellbench"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--peers", nargs="*", default=["source", "thinned source", "ceiling"])
    options = parser.parse_args()
    seeds, peers, first = options.seeds, options.peers, options.seeds[0]
    source, target = pair("pancreas_smartseq2", "pancreas_indrop")
    if "columns" in options.parts:
        compare("As published", source, dict.fromkeys(seeds, target), peers)
        for p in (0.1, 0.02):
            compare(f"p = {p}", source, {seed: thinned(target, p, seed) for seed in seeds}, peers)
        rest = target[~target.obs[LABEL].isin(["alpha", "beta"])].copy()
        compare("No alpha, beta", source, dict.fromkeys(seeds, rest), peers)
    if "unknown" in options.parts:
        remove_each_type("As published", source, target, first)
    if "unknown-thinned" in options.parts:
        for p in (0.1, 0.02):
            remove_each_type(f"p = {p}", source, thinned(target, p, first), first)
    if "few-types" in options.parts:
        for types in (["alpha"], ["beta"], ["ductal"], ["alpha", "beta"], ["beta", "ductal"], ["ductal", "gamma"]):
            compare(f"Only {types}", source, {first: target[target.obs[LABEL].isin(types)].copy()}, peers[1:2])
    if "reversed" in options.parts:
        compare("Reversed", target, {first: source}, peers)
        remove_each_type("Reversed", target, source, first)
    if "cellbench" in options.parts:
        sides = pair("cellbench_celseq2", "cellbench_dropseq")
        source, target = (side[side.obs["demuxlet_class"] == "SNG"].copy() for side in sides)
        for p in (1, 0.005):
            compare(f"CellBench, p = {p}", source, {first: thinned(target, p, first)}, peers)
        remove_each_type("CellBench", source, target, first)


if __name__ == "__main__":
    main()
