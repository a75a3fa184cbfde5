import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lecam

DAYS = pd.date_range("2026-03-01", periods=20).repeat(200)


@pytest.fixture
def later(rows, degrade):
    """Twenty days of 200 rows like the target's, with their labels."""
    return degrade(rows(4000, 5), 5).assign(when=DAYS)


def noisier(frame, start, end=4000):
    noise = np.random.default_rng(0).normal(0, 2, 4000) * ((start <= frame.index) & (frame.index < end))
    return frame.assign(c=frame["c"] + noise)


def test_steady_rows_raise_no_alarm_and_their_risks_are_covered(saved_result, later):
    found = lecam.monitor(saved_result, later.drop(columns="y"), time="when")
    assert (found.alarm, [b.name for b in found.batches[:2]]) == (False, ["2026-03-01", "2026-03-02"])
    errors = (saved_result.predict(later) != later["y"]).groupby(DAYS).mean()
    assert sum(b.risk.lower <= e <= b.risk.upper for b, e in zip(found.batches, errors, strict=True)) >= 18
    assert all(b.simulator_fits and b.risk.upper - b.risk.lower < 0.15 for b in found.batches)


def test_a_change_is_found_at_once_withholds_the_risk_and_is_seen_to_end(saved_result, later):
    batches = lecam.monitor(saved_result, noisier(later, 1600, 2400).drop(columns="y"), rows=200).batches
    assert [k for k, batch in enumerate(batches) if batch.changed] == [8, 9, 10, 11]
    assert batches[8].alarm and batches[8].name == "rows 1,601 to 1,800"
    assert all((batch.risk.estimate is None) == batch.changed != batch.simulator_fits for batch in batches)


def test_a_look_does_not_depend_on_later_rows_or_on_their_order(saved_result, later):
    whole = lecam.monitor(saved_result, later.sample(frac=1, random_state=0), time="when", every="day").batches
    early = lecam.monitor(saved_result, [later[:200], later[200:400]]).batches
    assert [(b.evidence, b.risk) for b in whole[:2]] == [(b.evidence, b.risk) for b in early]
    assert [b.name for b in early] == ["table 1", "table 2"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"d": np.nan}, "Column 'd' is empty in 100%"), ({"y": "cat"}, "latest labelled rows is over the budget")],
)
def test_the_cause_is_named(saved_result, later, change, cause):
    found = lecam.monitor(saved_result, [later[:500], later[500:1000].assign(**change)])
    assert found.first_alarm.name == "table 2" and cause in found.first_alarm.cause


@pytest.mark.parametrize(
    ("times", "every", "names"),
    [
        (DAYS.strftime("%d/%m/%Y"), "month", ["2026-03"]),
        (DAYS, "week", ["week of 2026-02-23", "week of 2026-03-02"]),
        (np.arange(4000) // 1000 + 2020, None, ["2020", "2021"]),
        (np.arange(4000) / 10, 250, ["0", "250"]),
    ],
)
def test_periods(saved_result, later, times, every, names):
    batches = lecam.monitor(saved_result, later.assign(when=times), time="When", every=every).batches
    assert [b.name for b in batches[:2]] == names and sum(b.rows for b in batches) == 4000


def test_the_command_plots_prints_json_and_exits_with_3(saved, later, lecam_command):
    later.assign(lot=later.index // 1000).to_csv("steady.csv", index=False)
    assert "NO ALARM in 4 batches" in lecam_command("monitor", saved, "steady.csv", "--batch", "lot").stdout
    assert Path("lecam-monitor.png").read_bytes().startswith(b"\x89PNG")
    noisier(later, 3000).to_csv("worse.csv", index=False)
    printed = lecam_command("monitor", saved, "worse.csv", "--time", "when", "--json", "--no-plot", status=3).stdout
    assert json.loads(printed)["first_alarm"] in ("2026-03-16", "2026-03-17")
    assert "neither dates nor numbers" in lecam_command("monitor", saved, "worse.csv", "--time", "y", status=2).output


def test_a_result_saved_without_its_watch_is_monitored_from_its_rows_to_label(saved, later, tmp_path):
    shutil.copytree(saved, tmp_path / "old", ignore=shutil.ignore_patterns("monitor.*", "checksums.*"))
    found = lecam.monitor(tmp_path / "old", noisier(later, 3000), rows=500)
    assert found.first_alarm.name == "rows 3,001 to 3,500"


def test_a_few_wrong_labels_in_each_batch_add_up(saved_result, later):
    wrong = later["y"].map({"ant": "bee", "bee": "dog", "cat": "ant"}).where(later.index % 100 == 0)
    found = lecam.monitor(saved_result, later.assign(y=wrong), rows=100)
    assert found.alarm and found.batches[-1].risk.estimate is None and "the source lacks" in found.notes[0]


def test_an_alarm_that_lingers_blames_no_other_column(saved_result, later):
    shifted = later.assign(a=later["a"] + 4 * later.index.isin(range(500, 1000))).drop(columns="y")
    causes = {batch.cause for batch in lecam.monitor(saved_result, shifted, rows=100).batches if batch.alarm}
    assert causes and not any(f"Column '{name}' is {word}" in c for c in causes for name in "bcd" for word in "obu")


def test_the_same_patients_every_day_are_not_new_evidence(rows, transfer):
    def visits(patients, times, seed):
        frame = rows(patients, seed).assign(patient=np.arange(patients) + 1000 * seed)
        frame = pd.concat([frame] * times, ignore_index=True)
        return frame.assign(**frame[list("abcd")] + np.random.default_rng(seed).normal(0, 0.1, (len(frame), 4)))

    result = transfer(visits(400, 3, 0), visits(400, 3, 1), group="patient")
    steady = [visits(30, 60, seed).drop(columns="y") for seed in range(2, 8)]
    assert not any(lecam.monitor(result, frame, rows=30).alarm for frame in steady)
    assert lecam.monitor(result, steady[0].assign(a=steady[0]["a"] + 8), rows=30).alarm
    with pytest.raises(lecam.InputError, match="grouped by 'patient'"):
        lecam.monitor(result, steady[0].drop(columns="patient"))
