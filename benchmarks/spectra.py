"""Calibration transfer between spectrometers: `python -m benchmarks.spectra [--splits N]`.

Each split sets 10 specimens aside as pairs and halves the rest into source and target, so no specimen is on
both sides. The learner is ridge on standardised columns; figures are root mean squared errors.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lecam
from benchmarks.common import OUTPUT, load

INSTRUMENTS = {"nir_corn": ["m5", "mp5", "mp6"], "nir_tablet": ["instrument1", "instrument2"]}
PAIRS = 10
PDS_SETTINGS = [(0, 1), (1, 1), (2, 1), (5, 1), (10, 1), (2, 2), (5, 2)]  # half window, components


@dataclass(frozen=True)
class Split:
    """What a user has, then what only the benchmark has."""

    source: np.ndarray
    y: np.ndarray
    target: np.ndarray
    pairs: tuple[np.ndarray, np.ndarray]
    truth: np.ndarray
    source_specimens_on_target: np.ndarray


class Ridge:
    """The learner of every method."""

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.pipeline = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 17))).fit(X, y)

    def scores(self, X: np.ndarray) -> np.ndarray:
        return self.pipeline.predict(X)[:, None]


def lecam_predictions(
    source: np.ndarray, y: np.ndarray, target: np.ndarray, pairs: tuple[np.ndarray, np.ndarray] | None
) -> np.ndarray:
    """lecam's entry, with or without the pairs."""
    labelled = pd.DataFrame(source).add_prefix("x").assign(label=y)
    return lecam.transfer(labelled, target, "label", pairs=pairs, learner="linear").predict(target)


def piecewise_direct(pairs: tuple[np.ndarray, np.ndarray], target: np.ndarray, half: int, rank: int) -> np.ndarray:
    """PDS with an additive term: regress each source column on the leading components of a target window."""
    ours, theirs = (rows - rows.mean(axis=0) for rows in pairs)
    centred = target - pairs[1].mean(axis=0)
    columns = []
    for j in range(target.shape[1]):
        window = slice(max(0, j - half), j + half + 1)
        left, singular, right = np.linalg.svd(theirs[:, window], full_matrices=False)
        columns.append(centred[:, window] @ right[:rank].T @ (ours[:, j] @ left / singular)[:rank])
    return np.transpose(columns) + pairs[0].mean(axis=0)


def splits(name: str, source: str, target: str, count: int) -> Iterator[Split]:
    """Random splits into pairs, source and target."""
    ours, theirs = (load(name, domain).drop(columns="label").to_numpy(float) for domain in (source, target))
    y = load(name, source)["label"].to_numpy(float)
    for seed in range(100, 100 + count):
        order = np.random.default_rng(seed).permutation(len(y))
        pairs, (first, second) = order[:PAIRS], np.array_split(order[PAIRS:], 2)
        yield Split(ours[first], y[first], theirs[second], (ours[pairs], theirs[pairs]), y[second], theirs[first])


def errors(split: Split) -> dict[str, float]:
    """Every method's error on one split."""
    source, y, target = split.source, split.y, split.target
    model = Ridge(source, y)
    predictions = {
        "source only": model.scores(target),
        "centring": model.scores(target - target.mean(axis=0) + source.mean(axis=0)),
        "lecam, no pairs": lecam_predictions(source, y, target, None),
        "lecam, 10 pairs": lecam_predictions(source, y, target, split.pairs),
        "trained on target": Ridge(split.source_specimens_on_target, y).scores(target),
    }
    for setting in PDS_SETTINGS:
        predictions[f"PDS {setting}"] = model.scores(piecewise_direct(split.pairs, target, *setting))
    return {name: float(np.sqrt(np.mean((p.ravel() - split.truth) ** 2))) for name, p in predictions.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    count = parser.parse_args().splits
    table = pd.DataFrame(
        {
            (name, f"{source} → {target}"): pd.DataFrame(map(errors, splits(name, source, target, count))).mean()
            for name, instruments in INSTRUMENTS.items()
            for source, target in permutations(instruments, 2)
        }
    ).T
    settings = table.filter(like="PDS")  # PDS gets, for each pair of instruments, the best setting in hindsight
    table = table.drop(columns=settings.columns)
    table.insert(3, "PDS, 10 pairs", settings.min(axis=1))
    OUTPUT.mkdir(exist_ok=True)
    table.to_csv(OUTPUT / "spectra.csv", index_label=["set", "pair"])
    print(table.round(3).to_string(), table.groupby(level=0).mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
