import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import lecam

SAVED = Path(__file__).parents[1] / "api" / "format_1" / "control"


def test_a_saved_policy_acts_without_heavy_imports():
    code = (
        f"import sys, lecam; lecam.load(r'{SAVED}').policy([4.0]); print({{'torch', 'gymnasium'}} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_the_verdict_speaks_of_the_return():
    record = lecam.load(SAVED).record
    risk, record = record.risk, replace(record, evidence=replace(record.evidence, flags=[]))
    for budget, verdict in ((risk.upper + 1, "deploy"), (risk.estimate, "inconclusive"), (risk.lower - 1, "refuse")):
        judged = replace(record, settings=replace(record.settings, budget=budget, tolerance=1))
        assert judged.verdict == verdict and "return" in judged.reason and "risk" not in judged.reason


@pytest.mark.parametrize("name", ["model.safetensors", "result.json"])
def test_a_truncated_result_is_refused(tmp_path, name):
    (shutil.copytree(SAVED, tmp_path / "out") / name).write_bytes((SAVED / name).read_bytes()[:-20])
    with pytest.raises(lecam.InputError, match=f"damaged: {name}"):
        lecam.load(tmp_path / "out")
