import gzip

import gymnasium as gym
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


WIDE = TABLE.assign(obs_10=(TABLE.obs_10 * 5000).round(2), episode=TABLE.episode.map({"a": 1, "b": 2, "c": 10}))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", WIDE.assign(note="é").to_csv(sep=";", decimal=",", index=False, na_rep="NA").encode("cp1252")),
        (
            "a.txt",
            ("Rig 4\n\n" + WIDE.to_csv(sep="\t", index=False, na_rep="?").replace("\n2", "\n\n2")).encode("utf-16"),
        ),
        ("a.csv.gz", gzip.compress(WIDE.assign(obs_10=WIDE.obs_10.map("{:,}".format)).to_csv().encode())),
        ("a.csv", WIDE.rename(columns={"obs_10": " Obs 10", "episode": "EPISODE"}).iloc[:, ::-1].to_csv().encode()),
        ("a.csv", WIDE.assign(date="01/02/2024", note=["x", *range(11)]).to_csv().encode()),
        ("a.csv", WIDE.assign(episode=["Run A", *("run " + TABLE.episode[1:])]).to_csv().encode()),
    ],
    ids=["European", "UTF-16", "thousands", "header", "unused columns", "spellings"],
)
def test_logs_as_people_save_them(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    episodes = read(tmp_path / name)
    assert list(map(len, episodes)) == LENGTHS
    np.testing.assert_array_equal(np.vstack([e.readings for e in episodes]), WIDE[["obs_2", "obs_10"]])
    np.testing.assert_array_equal(np.vstack([e.actions for e in episodes]), np.vstack(A))


def test_limits_are_named_at_once(tmp_path, monkeypatch):
    choosy = Regulator()
    choosy.action_space = gym.spaces.Discrete(10**9)
    for env, options, cause in (
        (Regulator(49), {}, "at most 48 sensors"),
        (choosy, {}, "at most 256 actuators or choices"),
        (Regulator(48), {"max_delay": 10}, "max_delay must be a whole number from 0 to 9"),
    ):
        with pytest.raises(InputError, match=cause):
            fit_sensors(env, "absent.csv", **options)
    np.savez(tmp_path / "log.npz", observations=padded(Y), actions=padded(A), infos=np.array([{}]))
    assert len(read(tmp_path / "log.npz")) == 3
    monkeypatch.setattr("lecam.control.log_arrays.MOST_BYTES", 100)
    with pytest.raises(InputError, match="Give fewer episodes"):
        read(tmp_path / "log.npz")
