"""One made-up pair of platforms, and its result."""

import pytest

import lecam
from lecam.genomics.cells.demo import demo_cells


@pytest.fixture(scope="session")
def _pair():
    source, target = demo_cells()
    return source, target, target.obs.pop("cell_type").to_numpy(str)


@pytest.fixture
def source(_pair):
    return _pair[0].copy()


@pytest.fixture
def target(_pair):
    """Without its labels."""
    return _pair[1].copy()


@pytest.fixture
def truth(_pair):
    return _pair[2]


@pytest.fixture(scope="session")
def folder(_pair, tmp_path_factory):
    """The saved result. Copy it before changing it."""
    return lecam.transfer_cells(*_pair[:2], "cell_type").save(tmp_path_factory.mktemp("cells") / "out")


@pytest.fixture
def result(folder):
    return lecam.load(folder)
