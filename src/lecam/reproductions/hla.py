"""Fifteen A~B haplotypes, typed by first field and without phase."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lecam.api.hla import infer_hla
from lecam.genomics.hla.kernel import TypingKernel
from lecam.reproductions.base import Option, Reproduction, Row

# The commonest among the 1000 Genomes Europeans (Abi-Rached et al. 2018), scaled so that the first has 15%.
EUROPEAN = {
    "A*01:01~B*08:01": 0.150,
    "A*02:01~B*44:02": 0.113,
    "A*03:01~B*07:02": 0.113,
    "A*02:01~B*07:02": 0.084,
    "A*29:02~B*44:03": 0.078,
    "A*03:01~B*35:01": 0.068,
    "A*02:01~B*51:01": 0.063,
    "A*02:01~B*40:01": 0.054,
    "A*02:01~B*27:05": 0.050,
    "A*02:01~B*57:01": 0.042,
    "A*02:01~B*15:01": 0.041,
    "A*24:02~B*07:02": 0.038,
    "A*02:01~B*35:01": 0.036,
    "A*02:01~B*13:02": 0.035,
    "A*01:01~B*57:01": 0.035,
}
LOOK_ALIKES = ["A*01:02~B*08:02", "A*02:05~B*44:03", "A*03:02~B*07:05"]
STUDIES = {"": list(EUROPEAN), ", look-alikes": [*list(EUROPEAN)[:-3], *LOOK_ALIKES]}
METHODS = {"Le Cam": "simulation", "EM": "em", "append :01": "append"}
BAYES, SIDES = "Bayes-optimal", ["haplotype_1", "haplotype_2"]
METRICS = ("allele accuracy", "haplotype accuracy", "phase accuracy", "frequency correlation")
PUBLISHED = {"Le Cam": (90.2, 90.2, 88.9, 0.999), "EM": (90.8, 90.5, 89.7, 0.986), "append :01": (62.3, 41, 19, -0.207)}
NOTES = (
    "The paper does not give its haplotypes, so compare each method with the Bayes-optimal answer, which knows the "
    "true frequencies. The first study has the 15 commonest of the 1000 Genomes Europeans, which differ in their first "
    "fields. In the second, the three rarest are replaced by look-alikes of the three commonest, which no typing of "
    "first fields can tell from them; that is about as hard as the paper's, whose figures stand beside it. Accuracies "
    "are in percent; phase accuracy is the share of whole pairs right. Correlation is with the tested people's own "
    "frequencies. The other population's frequencies are the reference's times log-normal factors."
)


def run(
    *,
    train: Annotated[int, Option("People in the reference.", 100, 1_000_000)] = 10_000,
    test: Annotated[int, Option("People tested.", 50, 100_000)] = 1000,
    shift: Annotated[float, Option("The standard deviation of the other population's log factors.", 0, 3)] = 0.7,
    seed: int = 0,
) -> Reproduction:
    rng = np.random.default_rng(seed)
    usual = np.array(list(EUROPEAN.values()))
    other = usual * rng.lognormal(0, shift, len(usual))
    counts, rows, estimates = rng.multinomial(2 * train, usual), [], {}
    for study, names in STUDIES.items():
        reference = pd.DataFrame({"haplotype": names, "count": counts})
        for population, frequencies in (("", usual), (", other population", other / other.sum())):
            truth = np.array(names)[rng.choice(len(names), (test, 2), p=frequencies)]
            own = pd.Series(truth.ravel()).value_counts(normalize=True).reindex(names, fill_value=0)
            for method, pairs, found in _answers(truth, pd.Series(frequencies, names), reference, seed):
                found = found.reindex(names, fill_value=0)
                values = (*_accuracies(pairs, truth), own.corr(found))
                published = PUBLISHED.get(method) if study and not population else None
                for k in (3,) if population else range(4):
                    rows.append(Row(method, METRICS[k] + study + population, values[k], published and published[k]))
                if method == "Le Cam":
                    estimates[(study or "European").removeprefix(", ") + population] = own, found
    rows.sort(key=lambda row: [*METHODS, BAYES].index(row.method))

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        scores = pd.DataFrame(rows).pivot(index="metric", columns="method", values="value")
        shown = scores.loc[[metric + study for study in STUDIES for metric in METRICS[:3]], [*METHODS, BAYES]]
        for k, method in enumerate(shown):
            left.barh(np.arange(len(shown)) + 0.2 * k - 0.3, shown[method], 0.2, label=method)
        left.set_yticks(range(len(shown)), shown.index)
        left.set(xlabel="percent right", xlim=(0, 100), ylim=(len(shown) - 0.4, -0.6))
        left.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.4, 1))
        right.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        for (name, (own, found)), marker in zip(estimates.items(), "osx+", strict=True):
            right.scatter(own, found, 18, marker=marker, label=name)
        right.set(xlabel="frequency among the tested people", ylabel="Le Cam's estimate")
        right.legend()

    return Reproduction(rows, NOTES, draw)


def _answers(
    truth: np.ndarray, frequencies: pd.Series, reference: pd.DataFrame, seed: int
) -> Iterator[tuple[str, np.ndarray, pd.Series]]:
    """Each method's name, best pairs and estimated frequencies."""
    alleles = frequencies.index.to_series().str.split("~", expand=True).set_axis(["A", "B"], axis="columns")
    kernel = TypingKernel.keeping({"A": 1, "B": 1}, {locus: names.unique() for locus, names in alleles.items()})
    typings = kernel.sample(pd.DataFrame(truth, columns=SIDES), seed=seed)
    for name, method in METHODS.items():
        result = infer_hla(typings, reference, method=method, top=1, seed=seed)
        yield name, result.pairs[SIDES].to_numpy(dtype=str), result.frequencies.set_index("haplotype")["frequency"]

    # Few enough to weigh every pair.
    pairs = pd.DataFrame([(x, y) for x in frequencies.index for y in frequencies.index if x <= y], columns=SIDES)
    first, second = (frequencies[pairs[side]].to_numpy() for side in SIDES)
    pairs["weight"] = first * second * (1 + (pairs[SIDES[0]] != pairs[SIDES[1]]))
    fitting = typings.reset_index(names="person").merge(kernel.sample(pairs).join(pairs[SIDES]))
    fitting["weight"] /= fitting.groupby("person")["weight"].transform("sum")
    best = fitting.loc[fitting.groupby("person")["weight"].idxmax(), SIDES]
    copies = fitting.melt("weight", SIDES).groupby("value")["weight"].sum()
    yield BAYES, best.to_numpy(dtype=str), copies / copies.sum()


def _accuracies(pairs: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    """Percent of alleles, of haplotypes and of whole pairs right."""

    def right(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.maximum((x == y).mean(1), (x == y[:, ::-1]).mean(1))

    alleles = right(*(np.char.partition(each, "~")[..., ::2] for each in (pairs, truth)))
    return 100 * alleles.mean(), 100 * right(pairs, truth).mean(), 100 * (right(pairs, truth) == 1).mean()
