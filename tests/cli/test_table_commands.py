import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from lecam.data.files import write_table

TRANSFER = ("transfer", "source.csv", "target.csv", "--label", "y", "--learner", "linear")


@pytest.fixture
def tables(lecam_command, source, target):
    source.to_csv("source.csv", index=False)
    target.drop(columns="y").to_csv("target.csv", index=False)


def test_transfer_certify_predict_and_simulate(lecam_command, source, target):
    for frame in (source, target):
        frame.insert(0, "tube", [f"{k:05}" for k in range(1200)])
        frame["y"] = frame["y"].map({"ant": "-1", "bee": "+1", "cat": "+1"})
    source.to_csv("source.csv", index=False)
    target.drop(columns="y").to_csv("target.csv", index=False)
    printed = json.loads(lecam_command(*TRANSFER, "-o", "out", "--json", "--require-deploy").stdout)
    assert printed == json.loads(Path("out/result.json").read_text())
    assert (printed["format"], printed["strategy"], printed["verdict"]) == (1, "simulate", "deploy")
    predictions = pd.read_csv("out/predictions.csv", dtype=str)
    assert list(predictions) == ["tube", "prediction", "probability_-1", "probability_+1"]
    assert predictions["tube"].tolist() == target["tube"].tolist()
    assert (predictions["prediction"] == target["y"]).mean() > 0.85

    outcome = lecam_command("predict", "out", "target.csv")
    assert outcome.stdout == Path("out/predictions.csv").read_text()
    assert "DEPLOY" in outcome.stderr
    first = json.loads(lecam_command("predict", "out", "target.csv", "--json").stdout)["predictions"][0]
    assert (first["tube"], first["prediction"]) == ("00000", predictions["prediction"][0])

    lecam_command("simulate", "out", "source.csv", "-o", "simulated.csv")
    simulated = pd.read_csv("simulated.csv", dtype={"tube": str, "y": str})
    assert simulated[["tube", "y"]].equals(source[["tube", "y"]])
    assert simulated[["a", "b"]].std().tolist() == pytest.approx(target[["a", "b"]].std().tolist(), rel=0.06)

    queue = pd.read_csv("out/to_label.csv", dtype=str)
    queue.assign(y=queue["tube"][:300].map(target.set_index("tube")["y"])).to_csv("out/to_label.csv", index=False)
    filled = Path("out/to_label.csv").read_text()
    assert "300 labelled target rows" in lecam_command("certify", "out", "out/to_label.csv").stdout
    assert json.loads(Path("out/result.json").read_text())["risk"]["basis"] == "labels"
    assert "300 labelled target rows" in Path("out/report.html").read_text()
    assert Path("out/to_label.csv").read_text() == filled


@pytest.mark.parametrize("suffix", ["tsv", "parquet", "xlsx"])
def test_every_format_gives_the_same_result(lecam_command, source, target, saved, suffix):
    write_table(source, f"s.{suffix}")
    write_table(target.drop(columns="y"), f"t.{suffix}")
    lecam_command("transfer", f"s.{suffix}", f"t.{suffix}", *TRANSFER[3:])
    assert Path("lecam-result/predictions.csv").read_text() == (saved / "predictions.csv").read_text()


def test_skipped_empty_rows_are_reported(lecam_command, saved):
    Path("rows.csv").write_text("a,b,c,d\n5,0,0,0\n,,,\n11,3,0,1\n\n")
    outcome = lecam_command("predict", saved, "rows.csv")
    assert [line.split(",")[0] for line in outcome.stdout.splitlines()] == ["prediction", "ant", "bee"]
    assert "get no prediction: 1." in outcome.stderr


def test_exit_statuses(lecam_command, tables):
    assert "REFUSE" in lecam_command(*TRANSFER, "--kernel", "none", "-o", "out").stdout
    lecam_command("predict", "out", "target.csv", "--require-deploy", status=3)
    assert "--overwrite" in lecam_command(*TRANSFER, "-o", "out", status=2).stderr
    lecam_command(*TRANSFER, "-o", "out", "--overwrite", "--max-risk", "0.001", "--require-deploy", status=3)
    assert "does not exist" in lecam_command("predict", "nowhere", "target.csv", status=2).stderr


def test_a_kernel_file_skips_the_fit(lecam_command, tables):
    steps = [
        {"kind": "gain_offset", "gain": {"a": 2}, "offset": {"a": 5}},
        {"kind": "noise", "std": {"b": 1.5}},
    ]
    Path("kernel.json").write_text(json.dumps({"steps": steps}))
    printed = json.loads(lecam_command(*TRANSFER, "--kernel", "kernel.json", "--json").stdout)
    assert (printed["simulator"]["steps"], printed["verdict"]) == (steps, "deploy")


@pytest.mark.parametrize("command", ["predict", "simulate"])
@pytest.mark.parametrize("output", ["source.csv", "out/to_label.csv"])
def test_inputs_are_never_written_over(lecam_command, tables, saved, command, output):
    shutil.copytree(saved, "out")
    before = Path(output).read_bytes()
    assert "will not be replaced" in lecam_command(command, "out", "source.csv", "-o", output, status=2).stderr
    assert Path(output).read_bytes() == before


def test_diagnose_and_compare(lecam_command, tables):
    text = lecam_command("diagnose", *TRANSFER[1:]).stdout
    assert text.startswith("SHIFT: gain, noise.")
    assert "Hurts    Yes" in text
    printed = json.loads(lecam_command("compare", *TRANSFER[1:], "--json").stdout)
    assert printed["chosen"] == "simulate"
    assert printed["rows"][0]["risk"] is None
    assert printed["rows"][0]["departure"] > 0.4


def test_the_demo_finds_what_was_planted(lecam_command):
    printed = json.loads(lecam_command("demo", "--json").stdout)
    planted, found = (printed[name]["steps"][0]["gain"] for name in ("planted", "simulator"))
    assert found == pytest.approx(planted, abs=0.16)
    assert printed["risk"]["lower"] <= 1 - printed["true_accuracy"]["after"] <= printed["risk"]["upper"]
    assert printed["true_accuracy"]["after"] > printed["true_accuracy"]["before"] + 0.1


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from lecam.cli import main; main(['--help'], standalone_mode=False); assert 'numpy' not in "
        "sys.modules"
    )
    assert "transfer" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
