"""Clean public tables with a known shift planted in the target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.common import load
from lecam import kernels

TABLES = ("pendigits", "satimage", "letter", "magic", "adult", "california", "concrete")
REGRESSION = ("california", "concrete")
SUITE = ("none", "noise", "gain", "gain+noise", "shares", "gain+noise+shares")


@dataclass(frozen=True)
class Planted:
    """Both sides with their labels, more target rows for scoring where the table has them, and the truth."""

    source: pd.DataFrame
    target: pd.DataFrame
    spare: pd.DataFrame
    kernel: kernels.Chain
    shares: pd.Series | None

    @property
    def unlabelled(self) -> pd.DataFrame:
        return self.target.drop(columns="label")


def cases() -> list[tuple[str, str]]:
    """Every table with every shift of the suite that applies to it."""
    return [(t, s) for t in TABLES for s in SUITE if not (t in REGRESSION and "shares" in s)]


def plant(table: str, shift: str, seed: int, rows: int = 4000, target_rows: int | None = None) -> Planted:
    """Shuffle and standardise a table, split it, and apply the parts of `shift`, joined by "+", to the target."""
    rng = np.random.default_rng([seed, *table.encode()])
    frame = load(table).sample(frac=1, random_state=rng).reset_index(drop=True)
    names = list(frame.drop(columns="label").select_dtypes("number"))
    frame[names] = (frame[names].astype(float) - frame[names].mean()) / frame[names].std()
    rows, d, parts = min(rows, len(frame) // 2), len(names), shift.split("+")
    source, rest = frame[:rows], frame[rows : rows + 20_000].copy()

    std, gain, offset = rng.uniform(0, 1.5, d), rng.uniform(0.6, 1.5, d), rng.normal(0, 0.5, d)
    mixing = np.eye(d) + rng.normal(0, 0.8 / np.sqrt(d), (d, d))
    steps: list[kernels.Kernel] = []
    if "crosstalk" in parts:
        steps += [kernels.Crosstalk(mixing), kernels.Noise(np.full(d, 0.3))]
    if "gain" in parts:
        steps.append(kernels.GainOffset(gain, offset))
    if "slight-noise" in parts:
        steps.append(kernels.Noise(std / 6))
    if "noise" in parts:
        steps.append(kernels.Noise(std))
    kernel = kernels.Chain(*steps)

    keep, shares = np.ones(len(rest)), None
    if "shares" in parts:
        classes = frame["label"].value_counts(normalize=True).sort_index()
        kept = pd.Series(np.where(np.arange(len(classes)) % 2, 0.15, 1), classes.index)
        keep, shares = kept[rest["label"]].to_numpy(), classes * kept / (classes @ kept)
    if "selection" in parts:
        keep = keep * expit(2 * rest[names[0]].to_numpy())
    rest[names] = _beyond_the_family(kernels.draw(kernel, rest[names].to_numpy(), rng), parts, std, rng)
    rest = rest[rng.random(len(rest)) < keep]
    size = int((rest.index < 2 * rows).sum()) if target_rows is None else target_rows
    return Planted(source, rest[:size].reset_index(drop=True), rest[size:], kernel, shares)


def _beyond_the_family(x: np.ndarray, parts: list[str], std: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Degradations that none of lecam's kernels can reproduce."""
    if "heavy-tails" in parts:
        x = x + 0.5 * std * rng.standard_t(2.5, x.shape)
    if "warp" in parts:
        x = np.tanh(x * (0.3 + std)) / (0.3 + std) + 0.2 * rng.standard_normal(x.shape)
    if "spikes" in parts:
        x = np.where(rng.random(x.shape) < 0.05, rng.uniform(-4, 4, x.shape), x)
    return x
