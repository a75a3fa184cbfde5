"""Real shifts: lecam beside per-domain scaling and skada's CORAL.

`--only suite` runs the 17 development pairs, and `--only held-out` the 81 others. Scores are accuracy, or R² for
air_quality; harm is a score more than 0.02 below source-only's.
"""

import numpy as np
import pandas as pd
import skada
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler

import lecam
from benchmarks.real_pairs import HELD_OUT, REAL_SUITE, REGRESSION, load_pair
from benchmarks.runs import judged, run_cases

METHODS = ["source only", "scaling", "CORAL", "lecam score"]


def peer_predictions(source: pd.DataFrame, target: pd.DataFrame, regression: bool) -> dict[str, np.ndarray]:
    """Logistic or ridge regression on columns standardised by the source, with its medians for missing cells."""
    imputer, scaler = SimpleImputer(strategy="median"), StandardScaler()
    x = scaler.fit_transform(imputer.fit_transform(source.drop(columns="label").astype(float)))
    z = scaler.transform(imputer.transform(target.astype(float)))

    def predict(x: np.ndarray, z: np.ndarray) -> np.ndarray:
        learner = RidgeCV(np.logspace(-4, 4, 17)) if regression else LogisticRegression(max_iter=2000)
        return learner.fit(x, source["label"]).predict(z)

    domains = np.repeat([1, -2], [len(x), len(z)])
    aligned = skada.CORALAdapter().fit_transform(np.vstack([x, z]), sample_domain=domains)
    return {
        "scaling": predict(x, StandardScaler().fit_transform(z)),
        "CORAL": predict(*np.split(aligned, [len(x)])),
    }


def run(split: str, learner: str, name: str, first: str, second: str, seed: int) -> dict:
    source, target = load_pair(name, first, second, seed)
    rows, regression = target.drop(columns="label"), name in REGRESSION
    result = lecam.transfer(source, rows, "label", learner=learner, seed=seed)
    predictions = {"source only": result.predict(rows, "source"), "lecam score": result.predict(rows)}
    if learner == "linear":
        predictions |= peer_predictions(source, rows, regression)
    score = r2_score if regression else accuracy_score
    scores = {method: score(target["label"], answers) for method, answers in predictions.items()}
    return (
        {"split": split, "learner": learner, "set": name, "pair": f"{first} → {second}"}
        | judged(result, target)
        | scores
    )


def report(runs: pd.DataFrame) -> None:
    for key, part in runs.groupby(["split", "learner"], sort=False):
        scores = part.set_index(["task", "set", "pair", "strategy", "verdict"])[METHODS].dropna(axis=1)
        harmed = scores.lt(scores["source only"] - 0.02, axis=0)
        print(f"\n{key}", scores.round(3).to_string(), "Mean", scores.groupby("set").mean().round(3), sep="\n")
        print(
            scores.groupby("task").mean().round(3),
            f"Mean of all {len(scores)}",
            scores.mean().round(3).to_dict(),
            sep="\n",
        )
        print("Pairs harmed", harmed.groupby("task").sum(), sep="\n")


def cases(seeds: list[int]) -> list[tuple]:
    splits = [
        ("suite", "linear", REAL_SUITE),
        ("suite", "auto", REAL_SUITE),
        ("held-out", "linear", HELD_OUT),
    ]
    return [(split, learner, *pair, seed) for seed in seeds for split, learner, pairs in splits for pair in pairs]


if __name__ == "__main__":
    report(run_cases("real", __doc__, cases, run, seeds=[0]))
