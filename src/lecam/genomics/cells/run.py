"""The whole job on opened data: fit the kernel, train, label the target, and assess."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lecam.adaptation.options import Options
from lecam.genomics.cells.answers import Queue, error_rate, fingerprints, score
from lecam.genomics.cells.contents import Contents, Picture
from lecam.genomics.cells.counts import components, depths, normalised
from lecam.genomics.cells.files import CellData
from lecam.genomics.cells.fitting import Fit, explain, fit_models
from lecam.genomics.cells.model import Model
from lecam.genomics.cells.problem import Problem
from lecam.genomics.cells.recording import new_groups, record_of
from lecam.genomics.cells.simulator import QUANTILES, CellSimulator, Reading
from lecam.results.labels import with_labels_needed
from lecam.results.record import Record

MOST_DRAWN = 2000


@dataclass(frozen=True)
class Run:
    """What was found, what is saved, and every target cell's probabilities."""

    record: Record
    contents: Contents
    probabilities: np.ndarray


def run(
    source: CellData, target: CellData, label: str, reading: Reading, options: Options, progress: Callable[[str], None]
) -> Run:
    """Run the whole job. No label of the target is used."""
    problem, seed = Problem.of(source, target, label, reading.gene_column, options.seed), options.seed
    options.loss_for(problem.outcome)  # which checks the budget
    progress("Fitting the kernel")
    found = explain(problem.source, problem.y, normalised(problem.sizes), problem.target, seed)
    progress("Training")
    fit = fit_models(found, seed)
    model = Model(problem.outcome.classes or [], [problem.overlap.genes[j] for j in found.genes], *fit.annotators)

    progress("Labelling the target")
    place = np.full(len(problem.overlap.genes) + 1, -1)
    place[found.genes] = np.arange(len(found.genes))
    probabilities, answers = score(model, target, place[problem.overlap.target])

    progress("Estimating the accuracy")
    weights = found.source.weights(fit.shares + 1e-12)
    ours = np.quantile(depths(problem.source), QUANTILES, weights=weights, method="inverted_cdf")
    theirs = np.quantile(depths(problem.target), QUANTILES)
    simulator = CellSimulator(problem.overlap.genes, found.kernel, ours, theirs, reading)
    description = simulator.describe() | {
        "genes": problem.overlap.counts | {"used": len(model.genes)},
        "new_groups": new_groups(problem, fit),
    }
    record = record_of(problem, fit, description, answers.target, int((answers.prints == 0).sum()), options)
    queue = Queue.of(answers, fingerprints(found.source.counts), seed)
    contents = Contents(model, simulator, queue, _picture(fit, model, seed))
    return Run(with_labels_needed(record, error_rate(len(model.types))), contents, probabilities)


def _picture(fit: Fit, model: Model, seed: int) -> Picture:
    rng, found = np.random.default_rng([seed, 5]), fit.explanation
    drawn, target = fit.drawn.counts, found.target
    drawn, target = (counts[rng.permutation(counts.shape[0])[:MOST_DRAWN]] for counts in (drawn, target))
    points = components(sparse.vstack([drawn, target], format="csr"), 10, seed)
    points -= points.mean(0)
    points = (points @ np.linalg.svd(points, full_matrices=False)[2][:3].T).astype(np.float32)
    return Picture(points[: drawn.shape[0]], points[drawn.shape[0] :], model.target.probabilities(target).argmax(1))
