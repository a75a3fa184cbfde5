"""Small populations with known haplotype frequencies."""

import numpy as np
import pandas as pd
import pytest

FREQUENCIES = pd.Series(
    {
        "A*01:01~B*08:01~DRB1*03:01": 0.25,
        "A*02:01~B*44:02~DRB1*04:01": 0.20,
        "A*02:05~B*44:03~DRB1*07:01": 0.15,
        "A*02:01~B*08:01~DRB1*03:01": 0.12,
        "A*01:01~B*44:03~DRB1*07:01": 0.10,
        "A*02:06~B*44:02~DRB1*04:04": 0.06,
        "A*03:02~B*07:02~DRB1*15:01": 0.08,
        "A*01:01~B*44:02~DRB1*04:01": 0.04,
    }
)


def draw_people(count, seed, frequencies=FREQUENCIES):
    drawn = np.random.default_rng(seed).choice(frequencies.index, (count, 2), p=frequencies / frequencies.sum())
    names = [f"s{seed}-{k}" for k in range(count)]
    return pd.DataFrame({"sample": names, "haplotype_1": drawn[:, 0], "haplotype_2": drawn[:, 1]})


def typed(people, fields=1):
    """The people without phase, at one field or two."""
    alleles = np.sort([[x.split("~"), y.split("~")] for x, y in people[["haplotype_1", "haplotype_2"]].to_numpy()], 1)
    columns = {
        f"{alleles[0, 0, j].partition('*')[0]}_{k + 1}": [":".join(x.split(":")[:fields]) for x in alleles[:, k, j]]
        for j in range(alleles.shape[2])
        for k in (0, 1)
    }
    return people.drop(columns=["haplotype_1", "haplotype_2"]).assign(**columns)


@pytest.fixture(scope="session")
def frequencies():
    return FREQUENCIES


@pytest.fixture(scope="session")
def table():
    return FREQUENCIES.rename_axis("haplotype").reset_index(name="frequency")


@pytest.fixture(scope="session")
def draw():
    return draw_people


@pytest.fixture(scope="session")
def type_at():
    return typed


@pytest.fixture(autouse=True)
def fewer_folds(monkeypatch):
    monkeypatch.setattr("lecam.genomics.hla.simulation.FOLDS", 3)
