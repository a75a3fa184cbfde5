"""The job of `lecam transfer` with other tools: align, boost, predict, estimate the accuracy, and report the drift.

Run it in the folder of source.csv and target.csv, with a Python that has skada, NannyML and Evidently.
"""

import nannyml
import numpy as np
import pandas as pd
import skada
from evidently import Report
from evidently.presets import DataDriftPreset
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

source, target = pd.read_csv("source.csv"), pd.read_csv("target.csv")
labels = source.pop("label")
domains = np.repeat([1, -2], [len(source), len(target)])
x, z = np.split(skada.CORALAdapter().fit_transform(np.vstack([source, target]), sample_domain=domains), [len(source)])
x, x_held, y, y_held = train_test_split(x, labels.to_numpy(), test_size=0.2, stratify=labels, random_state=0)
model = HistGradientBoostingClassifier(random_state=0).fit(x, y)
columns = {label: f"probability_{label}" for label in model.classes_.tolist()}


def answers(rows: np.ndarray) -> pd.DataFrame:
    scores = model.predict_proba(rows)
    return pd.DataFrame(scores, columns=list(columns.values())).assign(prediction=model.classes_[scores.argmax(1)])


predictions = answers(z)
predictions.to_csv("peer.csv", index=False)
is_binary = len(columns) == 2
estimator = nannyml.CBPE(
    y_pred_proba=columns[model.classes_[1]] if is_binary else columns,
    y_pred="prediction",
    y_true="label",
    metrics=["accuracy"],
    problem_type="classification_binary" if is_binary else "classification_multiclass",
    chunk_number=6,
)
print(estimator.fit(answers(x_held).assign(label=y_held)).estimate(predictions).to_df())
Report([DataDriftPreset()]).run(target, source).save_html("peer.html")
