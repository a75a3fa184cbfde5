import numpy as np
import pandas as pd
import pytest

from lecam import InputError
from lecam.control import Regulator, fit_sensors
from lecam.control.log_tables import Columns
from lecam.control.logs import read_logs
from lecam.control.world import World

ACTIONS = World(Regulator(2)).actions
LENGTHS = [5, 3, 4]
Y, A = (
    [np.random.default_rng([k, side]).normal(size=(n, 2)).round(3) for k, n in enumerate(LENGTHS)] for side in (0, 1)
)
Y[0][2, 1] = np.nan
TABLE = pd.DataFrame(np.hstack([np.vstack(Y), np.vstack(A)]), columns=["obs_2", "obs_10", "action_0", "action_1"])
TABLE = TABLE.assign(episode=np.repeat(["a", "b", "c"], LENGTHS), step=np.concatenate([*map(range, LENGTHS)]))


def read(logs, **columns):
    return read_logs(logs, 2, ACTIONS, Columns(**columns)).episodes


def padded(parts):
    return np.array([np.pad(part, ((0, 5 - len(part)), (0, 0)), constant_values=np.nan) for part in parts])


def test_every_form_gives_the_same_episodes(tmp_path):
    TABLE.to_csv(tmp_path / "log.csv", sep=";", decimal=",")
    np.savez(tmp_path / "log.npz", observations=padded(Y), actions=padded(A))
    renamed = TABLE.set_axis(["p", "v", "left", "right", "run", "t"], axis=1).assign(battery=1)
    forms = [
        read((Y, A)),
        read((Y, [a[:-1] for a in A])),
        read(list(zip(Y, A, strict=True))),
        read(tmp_path / "log.npz"),
        read(tmp_path / "log.csv"),
        read(TABLE.sample(frac=1, random_state=0).sort_index(axis=1).assign(reward=0)),
        read(TABLE.assign(step=TABLE.step + 1).rename(columns=str.title)),
        read(TABLE.assign(step=range(12))),
        read(renamed, observations=["p", "v"], actions=["left", "right"], episode="run", step="t"),
    ]
    for episodes in forms:
        assert [episode.from_reset for episode in episodes] == [True] * 3
        for episode, y, a in zip(episodes, Y, A, strict=True):
            np.testing.assert_array_equal(episode.readings[: len(y)], y)
            np.testing.assert_array_equal(episode.actions[: len(a) - 1], a[:-1])
            assert np.isnan(episode.readings[len(y) :]).all()


def test_an_episode_is_split_where_a_step_or_action_is_missing():
    table = TABLE.drop(index=2)
    table.loc[9, "action_1"] = np.nan
    assert [(len(e), e.from_reset) for e in read(table)] == [(2, True), (2, False), (3, True), (2, True), (2, False)]


@pytest.mark.parametrize(
    ("logs", "cause"),
    [
        (([y[:, :1] for y in Y], A), r"observations have size 2, but those of episode 0 have shape \(5, 1\)"),
        ((np.zeros((9, 3)), np.zeros((9, 2))), "observations have size 2"),
        ((Y, A[:2]), "3 episodes of observations, but 2"),
        ((Y, [a[:1] for a in A]), "5 observations and 1 actions"),
        (np.zeros((9, 2)), "both observations and actions"),
        ([], "no step"),
        (TABLE.assign(obs_3=0), "size 2, but the frame has 3 such columns"),
        (TABLE.drop(columns="step"), "no column 'step'"),
        (TABLE.assign(step=0), "step 0 of episode a twice"),
        (TABLE.assign(step=TABLE.step * 20), "consecutive"),
        (TABLE.assign(step=TABLE.step / 2), "whole number"),
        (TABLE.assign(obs_2="high"), "'obs_2' should hold numbers"),
        (TABLE, "12 usable steps"),
        ((np.full((9, 50, 2), np.nan), np.zeros((9, 50, 2))), "0 usable steps"),
    ],
)
def test_bad_logs_name_their_cause(logs, cause):
    with pytest.raises(InputError, match=cause):
        fit_sensors(Regulator(2), logs)
