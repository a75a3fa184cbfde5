"""Small tables with known answers, shared by the tests of the main job."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lecam
from lecam.cli import main

CENTRES = np.array([[0, 0, 0, 0], [3, 3, 0, 1], [0, 3, 3, -1]])
NAMES = ["a", "b", "c", "d"]
GAIN, OFFSET, NOISE = np.array([2, 1, 1, 1]), np.array([5, 0, 0, 0]), np.array([0, 1.5, 0, 0])


def draw_rows(rows, seed, shares=(1 / 3,) * 3):
    """Three Gaussian classes in four columns that share a common factor."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=shares)
    x = CENTRES[y] + 0.6 * rng.normal(size=(rows, 4)) + 0.8 * rng.normal(size=(rows, 1))
    return pd.DataFrame(x, columns=NAMES).assign(y=np.array(["ant", "bee", "cat"])[y])


def degraded(frame, seed=0):
    """Column a gets gain 2 and offset 5, and column b noise 1.5."""
    noise = NOISE * np.random.default_rng(seed + 999).normal(size=(len(frame), 4))
    return frame.assign(**(GAIN * frame[NAMES] + OFFSET + noise))


@pytest.fixture(scope="session")
def rows():
    return draw_rows


@pytest.fixture(scope="session")
def degrade():
    return degraded


@pytest.fixture
def source():
    return draw_rows(1200, 0)


@pytest.fixture
def target():
    """Degraded rows, with their labels."""
    return degraded(draw_rows(1200, 1))


@pytest.fixture(scope="session")
def transfer():
    """The main job with the quick linear learner, with the target's labels hidden."""

    def run(source, target, **options):
        return lecam.transfer(source, target.drop(columns="y", errors="ignore"), "y", **{"learner": "linear"} | options)

    return run


@pytest.fixture(scope="session")
def saved(tmp_path_factory, transfer):
    """A result folder for the usual source and target. Copy it before changing it."""
    return transfer(draw_rows(1200, 0), degraded(draw_rows(1200, 1))).save(tmp_path_factory.mktemp("saved") / "out")


@pytest.fixture
def lecam_command(tmp_path, monkeypatch):
    """Run the command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome

    return run


@pytest.fixture(scope="session")
def saved_result(saved):
    """That result, opened. Do not certify it."""
    return lecam.load(saved)
