import json
from functools import partial

import numpy as np
import pytest
from gymnasium.wrappers import TransformAction

import lecam
from lecam import InputError
from lecam.control import Delay, LostFrames, Regulator, evaluate, fit_sensors, record_logs
from lecam.control.linear import linear_system
from lecam.control.sensor_model import without_repeats
from lecam.control.world import World
from lecam.kernels import Chain, GainOffset, Missing, Noise, Saturate
from lecam.reproductions import reproduce
from lecam.reproductions.regulation import simulate

transfer = partial(lecam.transfer_policy, Regulator(), simulator_steps=3000, episodes=100, max_delay=0)


def logs(kernel, env=None, gain=-0.8, episodes=60, goal=0):
    return record_logs(env or Regulator(), lambda y: gain * (y - goal), kernel, episodes=episodes, seed=1)


def test_every_fault_is_found_in_ragged_closed_loop_logs():
    kernel = Chain(Delay([0, 2]), GainOffset([1.5, 1], [0, 1]), Noise([0.1, 2]), Missing([0, 0.2]), LostFrames(0.1))
    table = logs(kernel, Regulator(2), gain=-0.3, episodes=200)
    fit = fit_sensors(Regulator(2), table[table.step < 30 + table.episode % 21], simulator_steps=3000, max_delay=3)
    model = fit.model
    assert model.delay.tolist() == [0, 2]
    assert model.noise == pytest.approx([0.1, 2], rel=0.03, abs=0.02)
    assert model.gain.tolist() == [pytest.approx(1.5, abs=0.02), 1]
    assert model.offset.tolist() == [0, pytest.approx(1, abs=0.15)]
    assert [*model.dropped, model.lost_frames] == pytest.approx([0, 0.2, 0.1], abs=0.02)
    assert fit.checks.refutation is None

    # The exact moments of the static controller, and the filter, agree with simulation under the same faults.
    system = linear_system(fit.dynamics, fit.explored, 50, World(Regulator(2)).actions)
    static = system.static(model)
    exact = system._static_cost(static.gain * model.gain, model, np.zeros(2))
    assert -simulate(static, fit.kernel, 0)[0] == pytest.approx(exact, rel=0.04)
    assert -evaluate(Regulator(2), fit.behind_filter(system.feedback), kernel).mean() < exact / 2


def test_held_readings_count_as_dropped_but_rounded_ones_do_not():
    world = World(Regulator())
    runs = world.run(world.idle, Noise(1), 40, 0)
    states = np.concatenate([run.states for run in runs])
    for run in runs:
        run.readings[1::5] = run.readings[::5]
    assert np.isnan([e.readings for e in without_repeats(runs, states)[0]]).mean() == 0.2
    for run in runs:
        run.readings[:] = run.readings.round()
    assert not np.isnan([e.readings for e in without_repeats(runs, states)[0]]).any()


def test_the_reproduction_meets_the_exact_returns(monkeypatch, tmp_path):
    monkeypatch.setattr("lecam.reproductions.regulation.PENALTIES", (1000,))
    monkeypatch.setattr("lecam.reproductions.regulation.LOGGED", 100)
    found = reproduce("control-2d")
    assert [found.value("lecam", f"noise {axis}") for axis in "xy"] == pytest.approx([0.1, 2], rel=0.03, abs=0.02)
    for method, exact in {"naive": -201.5, "lecam-static": -60.585, "lecam-kalman": -22.665}.items():
        assert found.value(method, "return") == pytest.approx(exact, rel=0.03)
    assert found.value("invariant, penalty 1000", "scale y") < 0.2 < found.value("invariant, penalty 1000", "scale x")
    found.plot(tmp_path / "plot.png")
    with pytest.raises(InputError, match="noise must be"):
        reproduce("control-2d", noise="1,2,3")


def test_a_noisy_sensor_deploys_and_the_result_survives_saving(tmp_path):
    table = logs(Noise(1)).rename(columns={"obs_0": "<b>$x$"})
    result = transfer(table, source_policy=lambda y: -y, episodes=400, min_return=-10, output=tmp_path / "out")
    assert (result.verdict, result.record.settings.learner) == ("deploy", "kalman")
    assert result.target_return.lower < -7.497 < result.target_return.upper
    assert result.target_return.estimate == pytest.approx(-7.497, rel=0.1)
    assert result.unadapted_return.estimate == pytest.approx(-50.5, rel=0.1)
    assert result.source_policy([2.0]) == -2
    assert "dynamics" in result.assumptions[0] and "unbounded" in result.assumptions[-1]

    loaded = lecam.load(tmp_path / "out")
    assert loaded.to_dict() == json.loads((tmp_path / "out" / "result.json").read_text())
    assert loaded.simulator.describe() == result.record.simulator
    readings = [4.0, np.nan, 1.0]
    assert [loaded.policy([y])[0] for y in readings] == [result.policy([y])[0] for y in readings]
    loaded.policy.reset()
    assert loaded.policy([4.0]) == pytest.approx(-4, abs=0.03)
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("data:image/png") == 2 and "&lt;b&gt;$x$" in page and "<b>$x$" not in page
    with pytest.raises(InputError, match="size 1, not 2"):
        loaded.policy([1, 2])


def dithered(rng, y):
    return rng.normal(-0.3 * y, 0.3)


class Leaky(Regulator):
    def step(self, action):
        return super().step(action - 0.1 * self.state)


@pytest.mark.parametrize(
    "table",
    [
        lambda: record_logs(Leaky(), partial(dithered, np.random.default_rng(0)), Noise(0.5), episodes=60),
        lambda: logs(Noise(1), Regulator(disturbance=0.3)),
        lambda: logs(Chain(Noise(1), Saturate(-3, 3))),
    ],
)
def test_other_dynamics_and_unmodelled_faults_are_refused(table):
    result = transfer(table())
    assert (result.verdict, result.target_return, result.unadapted_return) == ("refuse", None, None)


def test_a_weak_actuator_is_not_taken_for_a_gain():
    real = TransformAction(Regulator(disturbance=0.07), lambda action: 0.7 * action, None)
    table = logs(Noise(1), real)  # which are exactly the logs of a sensor with gain 0.7 and offset 1.5
    result = transfer(table)
    assert (result.verdict, result.findings[0].code) == ("inconclusive", "actuator_or_gain")
    assert result.target_return.lower < evaluate(real, result.policy, Noise(1)).mean() < -50
    assert transfer(table, assume="sensor").verdict == "deploy"


def test_the_interval_covers_episodes_that_began_elsewhere():
    table = logs(Noise(1), Regulator(start=4))  # which are nearly the logs of a sensor with offset -1
    result = transfer(table, min_return=-15)
    assert result.verdict == "inconclusive"
    assert result.target_return.lower < evaluate(Regulator(start=4), result.policy, Noise(1)).mean() < -30


def test_logs_that_begin_in_mid_episode_give_the_same_sensors():
    table = logs(Noise(1), episodes=200)
    fit = fit_sensors(Regulator(), table[table.step >= 10], simulator_steps=3000, max_delay=2)
    assert fit.describe() == {"steps": [{"kind": "noise", "std": {"obs_0": pytest.approx(1, rel=0.03)}}]}


def test_logs_that_stay_away_from_the_goal_do_not_deploy():
    result = transfer(logs(Noise(0.3), goal=5))
    assert (result.verdict, result.findings[0].code) == ("inconclusive", "coverage")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"learner": "sac"}, "learner must be"),
        ({"budget": 3}, "no option 'budget'"),
        ({"steps": 1.5}, "whole number"),
        ({"source_policy": 3}, "function of an observation"),
    ],
)
def test_bad_options_stop_the_run_at_once(options, cause):
    with pytest.raises(InputError, match=cause):
        transfer(None, **options)
