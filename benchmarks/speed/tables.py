"""The table commands. The peer's script needs a Python of its own, named by LECAM_PEER_PYTHON."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.timing import Call, Case, Peer
from benchmarks.synthetic import World

PEER = Peer(
    "skada, boosting, NannyML, Evidently",
    Path(__file__).with_name("table_peer.py").read_text(),
    os.environ.get("LECAM_PEER_PYTHON", sys.executable),
)
FRAMES = """
import lecam, lecam.api.assembly, pandas as pd
source, target = pd.read_csv("source.csv"), pd.read_csv("target.csv")
"""
RESULT = FRAMES + "result, row, labelled = lecam.load('out'), target[:1], pd.read_csv('labelled.csv')\nresult.simulator"
BOOSTER = """
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
source, target = pd.read_csv("source.csv")[:4000], pd.read_csv("target.csv")
model, row = HistGradientBoostingClassifier().fit(source.drop(columns="label"), source["label"]), target[:1]
"""
DRIFT = """
import nannyml, pandas as pd
reference = pd.read_csv("target.csv")
calculator = nannyml.UnivariateDriftCalculator(list(reference), chunk_size=500).fit(reference[:20_000])
calculator.calculate(pd.read_csv("later.csv")).to_df()
"""


def cases(folder: Path, large: bool, seed: int) -> Iterator[Case]:
    rows = 200_000 if large else 4000
    for classes in (2, 10):
        world, size = World(16, classes, seed), f"{rows:,} × 16, {classes} classes"
        world.rows(rows, False).to_csv(folder / "source.csv", index=False)
        world.rows(rows, True).drop(columns="label").to_csv(folder / "target.csv", index=False)
        command = "transfer source.csv target.csv --label label -o out --overwrite"
        yield Case("transfer", size, command, Call(FRAMES, "lecam.transfer(source, target, 'label')"), PEER)
    world.rows(rows, True, 1).drop(columns="label").to_csv(folder / "later.csv", index=False)
    world.rows(200, True, 2).to_csv(folder / "labelled.csv", index=False)

    def booster(rows: str) -> Peer:
        return Peer("scikit-learn's boosting", Call(BOOSTER, f"model.predict({rows})"))

    predict = Call(RESULT, "result.predict(target)")
    yield Case("predict", size, "predict out target.csv -o predictions.csv", predict, booster("target"))
    simulate = Call(RESULT, "result.simulator.sample(source)")
    yield Case("simulate", size, "simulate out source.csv -o simulated.csv", simulate)
    monitor = Call(RESULT, "lecam.monitor(result, target)")
    yield Case("monitor", size, "monitor out later.csv", monitor, Peer("NannyML's drift", DRIFT, PEER.python))
    yield Case("diagnose", size, "diagnose source.csv target.csv", Call(FRAMES, "lecam.diagnose(source, target)"))
    yield Case("fit_simulator", size, None, Call(FRAMES, "lecam.fit_simulator(source, target, label='label')"))
    compare = Call(FRAMES, "lecam.compare(source, target, 'label')")
    yield Case("compare", size, "compare source.csv target.csv --label label", compare)
    if not large:
        yield Case("predict", "one row", None, Call(RESULT, "result.predict(row)"), booster("row"))
        certify = Call(RESULT, "result.certify(labelled, random_sample=True)")
        yield Case("certify", "200 labels", "certify out labelled.csv --random-sample", certify)
        yield Case("--help", "", "--help")
