"""Time and score the shift tools beside skada, cvxpy and QuaPy, in CPU seconds on one thread.

Run: python -m benchmarks.shift_tools [ratios] [robust] [shares] [coverage]
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.common import OUTPUT, load
from lecam import shift

TABLES = ("magic", "satimage", "pendigits", "letter")
# Clarabel's default step fails on the squared loss.
CLARABEL_SETTINGS = {"default": {}, "shorter steps": {"max_step_fraction": 0.9}}


def timed(call, budget=0.2):
    """Give a call's result and its median CPU time, repeating it until the budget is spent."""
    times = []
    while sum(times) < budget:
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return result, float(np.median(times))


def ratio_problem(kind, rng, rows=5000, columns=20):
    """Give source and target rows, the true weights, and many more target rows to score against."""
    source, pool = rng.normal(size=(rows, columns)), rng.normal(size=(100_000, columns))
    if kind == "mean":
        direction = np.full(columns, columns**-0.5)
        pool, truth = pool + direction, np.exp(source @ direction)
    elif kind == "scale":
        pool[:, :2] /= 2
        truth = np.exp(-1.5 * np.sum(source[:, :2] ** 2, axis=1))
    else:
        pool, truth = pool[rng.random(len(pool)) < expit(2 * pool[:, 0])], expit(2 * source[:, 0])
    return source, pool[:rows], truth / truth.mean(), pool[rows:]


def skada_weights(source, target, gamma):
    from skada import KMMReweightAdapter

    domains = np.repeat([1, -1], [len(source), len(target)])
    return KMMReweightAdapter(gamma=gamma).fit(np.vstack([source, target]), sample_domain=domains).source_weights_


def probe_losses(rows, centres):
    """Give 0-1 losses to estimate: of 100 half-spaces, and of 100 balls in random pairs of columns."""
    halves = rows @ centres.T > 0
    pairs = np.argsort(centres, axis=1)[:, :2]
    balls = [cdist(rows[:, pair], centre[None, :2]) < 1.5 for pair, centre in zip(pairs, centres, strict=True)]
    return np.hstack([halves, *balls])


def ratios():
    import skada  # noqa: F401 - imported before the clock starts.

    for seed, kind in enumerate(("mean", "scale", "selection"), start=100):
        rng = np.random.default_rng(seed)
        source, target, truth, pool = ratio_problem(kind, rng)
        centres = rng.normal(size=(100, source.shape[1]))
        losses, risks = probe_losses(source, centres), probe_losses(pool, centres).mean(axis=0)
        median_gamma = 0.5 / np.median(pdist(source[:500], "sqeuclidean"))
        runs = {}
        for method in ("classifier", "kmm", "ulsif"):
            ratio, seconds = timed(partial(shift.density_ratio, source, target, method), budget=1)
            runs[f"lecam {method}"] = ratio.weights, seconds
        for name, gamma in (("default", None), ("median", median_gamma)):
            runs[f"skada KMM, {name} bandwidth"] = timed(partial(skada_weights, source, target, gamma))
        runs["true weights"], runs["equal weights"] = (truth, np.nan), (np.ones(len(source)), np.nan)
        for method, (weights, seconds) in runs.items():
            weights = weights / weights.mean()
            yield {
                "problem": kind,
                "method": method,
                "seconds": seconds,
                "misplaced weight": np.abs(weights - truth).mean() / 2,
                "risk error": np.sqrt(np.mean((weights @ losses / len(source) - risks) ** 2)),
            }


def cvxpy_scores(features, outcomes, radius, loss, settings):
    """Solve the dual as an exponential-cone programme."""
    import cvxpy as cp

    rows = len(features)
    coefficients, intercept = cp.Variable(features.shape[1]), cp.Variable()
    temperature, level, losses, tilted = cp.Variable(), cp.Variable(), cp.Variable(rows), cp.Variable(rows)
    scores = features @ coefficients + intercept
    fitted = cp.logistic(cp.multiply(-outcomes, scores)) if loss == "logistic" else cp.square(scores - outcomes)
    cone = cp.ExpCone(losses - level, temperature * np.ones(rows), tilted)
    constraints = [losses >= fitted, cone, cp.sum(tilted) / rows <= temperature]
    try:
        cp.Problem(cp.Minimize(radius * temperature + level), constraints).solve(solver="CLARABEL", **settings)
    except cp.SolverError:
        return None
    return scores.value


def robust(radius=0.1):
    import cvxpy  # noqa: F401 - imported before the clock starts.

    rng = np.random.default_rng(100)
    features = rng.normal(size=(10_000, 20))
    signal = features @ rng.normal(size=20) + rng.logistic(size=10_000)
    for loss, outcomes in (("logistic", np.sign(signal)), ("squared", scale(signal))):
        model, seconds = timed(partial(shift.fit_robust_linear, features, outcomes, radius, loss=loss), budget=1)
        runs = {"lecam": (features @ model.coefficients[0] + model.intercepts[0], seconds)}
        for name, settings in CLARABEL_SETTINGS.items():
            runs[f"cvxpy, {name}"] = timed(partial(cvxpy_scores, features, outcomes, radius, loss, settings))
        for method, (scores, seconds) in runs.items():
            value = "failed"
            if scores is not None:
                losses = np.logaddexp(0, -outcomes * scores) if loss == "logistic" else (scores - outcomes) ** 2
                value = f"{shift.kl_robust_risk(losses, radius).value:.10f}"
            yield {"problem": loss, "method": method, "seconds": seconds, "robust risk": value}


def share_estimators(model, source, labels, target):
    """Give each method as a call that starts from the same classifier's outputs."""
    from quapy.method.aggregative import ACC, EMQ

    on_source, on_target = model.predict_proba(source), model.predict_proba(target)
    predicted, target_predicted = on_source.argmax(axis=1), on_target.argmax(axis=1)
    source_shares = np.bincount(labels) / len(labels)

    def quapy(quantifier, source_outputs, target_outputs):
        quantifier.aggregation_fit(source_outputs, labels)
        return quantifier.aggregate(target_outputs)

    calibrating = EMQ.EMQ_BCTS(model, fit_classifier=False, val_split=(source, labels))
    counting = ACC(model, fit_classifier=False, val_split=(source, labels))
    return {
        "lecam em_shares": lambda: shift.em_shares(on_target, source_shares),
        "QuaPy EMQ": lambda: EMQ.EM(source_shares, on_target)[0],
        "lecam calibrated_em": lambda: shift.calibrated_em(on_source, labels, on_target).shares,
        "QuaPy EMQ, BCTS": lambda: quapy(calibrating, on_source, on_target),
        "lecam bbse": lambda: shift.bbse(predicted, labels, target_predicted).shares,
        "QuaPy ACC": lambda: quapy(counting, predicted, target_predicted),
    }


def classified(name):
    table = load(name)
    return scale(table.drop(columns="label").astype(float)), pd.factorize(table["label"], sort=True)[0]


def shares():
    for name in TABLES:
        features, labels = classified(name)
        for seed in range(3):
            rng = np.random.default_rng(seed)
            train, held_out, pool = (part[:4000] for part in np.array_split(rng.permutation(len(labels)), 3))
            target = pool[(labels[pool] % 2 == 0) | (rng.random(len(pool)) < 0.15)]
            truth = np.bincount(labels[target], minlength=labels.max() + 1) / len(target)
            model = LogisticRegression(max_iter=1000).fit(features[train], labels[train])
            estimators = share_estimators(model, features[held_out], labels[held_out], features[target])
            for method, call in estimators.items():
                found, seconds = timed(call, budget=0.1)
                yield {
                    "problem": name,
                    "method": method,
                    "seconds": seconds,
                    "share error": np.abs(found - truth).sum() / 2,
                }


def coverage():
    """Draw both samples from a fixed pool of real rows, so that the true shares are known."""
    for name in TABLES:
        features, labels = classified(name)
        rng = np.random.default_rng(0)
        train, pool = np.split(rng.permutation(len(labels)), [2000])
        outputs = LogisticRegression(max_iter=1000).fit(features[train], labels[train]).predict_proba(features)
        predicted, chances = outputs.argmax(axis=1), np.where(labels[pool] % 2 == 0, 1, 0.15)
        chances /= chances.sum()
        truth = np.bincount(labels[pool], chances)
        for _ in range(200):
            source, target = rng.choice(pool, 4000), rng.choice(pool, 2000, p=chances)
            results = {
                "calibrated_em": shift.calibrated_em(outputs[source], labels[source], outputs[target]),
                "bbse": shift.bbse(predicted[source], labels[source], predicted[target]),
            }
            for method, found in results.items():
                covered = np.mean((found.lower <= truth) & (truth <= found.upper))
                yield {
                    "problem": name,
                    "method": method,
                    "covered": covered,
                    "width": np.mean(found.upper - found.lower),
                }


if __name__ == "__main__":
    OUTPUT.mkdir(exist_ok=True)
    parts = {"ratios": ratios, "robust": robust, "shares": shares, "coverage": coverage}
    for part in sys.argv[1:] or parts:
        with threadpool_limits(1):
            results = pd.DataFrame(parts[part]())
        results.to_csv(OUTPUT / f"shift_{part}.csv", index=False)
        if part in ("shares", "coverage"):
            results = results.groupby(["problem", "method"], sort=False, as_index=False).mean()
        print(results.to_string(index=False, float_format="{:.5f}".format), end="\n\n")
