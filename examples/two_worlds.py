"""What no method can know: with the same unlabelled data, one model is good, wrong or useless.

In the source the label is -1 or +1, and x is N(0.8·label, 0.6²). Every target has the same x, row for row.
Only the labels differ, so anything computed without them is the same in each.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from lecam import shift

ROWS = 20_000
LABELLED = 200
rng = np.random.default_rng(0)


def draw():
    labels = rng.choice([-1, 1], ROWS)
    return rng.normal(0.8 * labels, 0.6)[:, None], labels


model = LogisticRegression().fit(*draw())
source, source_labels = draw()
target, usual_labels = draw()
worlds = {
    "labels as in the source": usual_labels,
    "labels swapped": -usual_labels,
    "labels unrelated to x": rng.permutation(usual_labels),
}

ratio = shift.density_ratio(source, target)
weighted = shift.weighted_risk(model.predict(source) != source_labels, ratio)
bound = shift.fit_disagreement_bound(model, source, source_labels, target)
print("Without target labels, in every world:")
print(f"  distance between the samples  {ratio.total_variation:.3f}")
print(f"  weighted error                {weighted.self_normalised:.3f}")
print(f"  disagreement bound            {bound.upper:.3f}")
print(f"  {shift.h_delta_h_bound(LogisticRegression(), source, source_labels, target)}")

predicted_loss = 1 - model.predict_proba(target).max(axis=1)
true_errors, labelled_estimates = {}, {}
print(f"\n{'world':26}true error   with {LABELLED} labels")
for name, labels in worlds.items():
    wrong = model.predict(target) != labels
    powered = shift.prediction_powered_risk(wrong[:LABELLED], predicted_loss[:LABELLED], predicted_loss[LABELLED:])
    true_errors[name], labelled_estimates[name] = wrong.mean(), powered
    print(f"{name:26}{wrong.mean():<13.3f}{powered.estimate:.3f}")

print("\nThe first two errors sum to 1, so any label-free promise under 0.5 is false in one of them.")
print(f"The weighted error held only where its assumption did. {weighted.assumption}")
