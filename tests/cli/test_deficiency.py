import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from lecam.api.deficiency import compare_instruments
from lecam.cli import main

RAPID = "state,positive,negative\nill,0.9,0.1\nwell,0.1,0.9\n"
LAB = "state,pos,$\\unsure$,neg\nwell,0,0.3,0.7\nill,0.7,0.3,0\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(first, second, *options):
        (tmp_path / "a.csv").write_text(first)
        (tmp_path / "b.csv").write_text(second)
        return CliRunner().invoke(main, ["deficiency", "a.csv", "b.csv", *options])

    return invoke


def test_two_tests_that_cannot_replace_each_other(run, tmp_path):
    text = run(RAPID, LAB, "--plot", "out.svg").stdout
    assert text.startswith("Neither") and "worst-case cost 0.0700" in text and "sampling" not in text
    assert "$\\unsure$" in (tmp_path / "out.svg").read_text()
    found = json.loads(run(RAPID, LAB, "--json", "--no-plot").stdout)
    assert found["backward"]["interval"] == pytest.approx([0.05, 0.05])
    assert found["backward"]["worst_decision"]["risk"] == pytest.approx({"a.csv": 0.1, "b.csv": 0.15})
    assert not (tmp_path / "deficiency.png").exists()


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("p,n\n0.9,0.1\n0.1,0.9\n", "p,n\n0.75,0.25\n0.25,0.75\n", []),
        ("ill,p,n\n0,0.9,0.1\n1,0.1,0.9\n", "dose,p,n\n1,0.25,0.75\n0,0.75,0.25\n", []),
        (RAPID, "s,p,n\nill,75%,25%\nwell,25%,75%\n", []),
        (RAPID, "s,p,n,All\nill,75,25,100\nwell,50,150,200\nAll,125,175,300\n", []),
        (
            "says,ill,well\np,0.9,0.1\nn,0.1,0.9\n",
            "says,well,ill\np,.25,.75\nn,.7,.25\nq,.05,0\n",
            ["--transpose"],
        ),
    ],
    ids=["unnamed", "numbered", "percentages", "counts with totals", "transposed"],
)
def test_the_ways_people_lay_out_tables(run, first, second, options):
    found = json.loads(run(first, second, "--json", "--no-plot", *options).stdout)
    assert found["backward"]["deficiency"] == pytest.approx(0.15)
    assert found["backward"]["stands_in"] == "no"


def test_few_counts_leave_the_question_open():
    found = compare_instruments([[9, 1], [2, 8]], pd.DataFrame([[8, 2], [2, 8]], ["ill", "well"]))
    assert found.forward.stands_in == found.backward.stands_in == "unclear"


def test_labelled_data_sets(run):
    rng, labels = np.random.default_rng(0), np.repeat(["ill", "well"], 1500)
    good, poor = (
        pd.DataFrame({"id": range(3000), name: rng.normal(shift * (labels == "ill")), "y": labels}).to_csv(index=False)
        for name, shift in (("assay", 3), ("strip", 1))
    )
    found = json.loads(run(good, poor, "--label", "y", "--json", "--no-plot").stdout)
    low, high = found["backward"]["interval"]
    assert low < 0.9332 - 0.6915 < high < low + 0.1 and found["forward"]["deficiency"] < 0.01
    assert "discretised experiments" in found["notes"][-1] and "identifiers" in found["notes"][0]


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        ("s,p,n\nill,0.9,0.3\nwell,0.1,0.9\n", [], "b.csv: Row 1 (ill)"),
        ("s,p,n\nill,0.9,\nwell,0.1,0.9\n", [], "missing, NaN"),
        ("s,p,n\nill,0.9,0.2\nwell,0.1,0.8\n", [], "transpose"),
        ("s,p,n\nill,9,-1\nwell,1,9\n", [], "negative"),
        ("s,p,n\nill,9,1\nfit,1,9\n", [], "same true states"),
        ("y,x\nill,9\nill,1\nwell,2\n", [], "--label"),
        (LAB, ["--label", "y"], "no column 'y'"),
        (LAB, ["--plot", "a.csv"], ".png"),
        (LAB, ["--tolerance", "nan"], "tolerance"),
    ],
)
def test_bad_input_names_its_cause(run, second, options, message):
    result = run(RAPID, second, *options)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize(
    "second",
    [
        "Export\n\nState ;P;N\nWELL;0,25;0,75\n\n Ill;0,75;0,25\n",
        'state,Row total,p,n\nill,"4,000",3000,1000\nwell,"2,000,000",500000,1500000\n',
        "state,p,q,N\nill,75,25,100\nwell,50,150,200\n",
    ],
    ids=["spellings", "total first", "total named N"],
)
def test_untidy_tables_give_the_clean_answer(run, second):
    found = json.loads(run(RAPID, second, "--json", "--no-plot").stdout)
    assert (found["forward"]["deficiency"], found["backward"]["deficiency"]) == pytest.approx((0, 0.15))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("0.7,0.2,0.1\n0.1,0.8,0.1\n0,0,1\n", "0.6,0.3,0.1\n0.1,0.8,0.1\n0,0,1\n", "looks like a row"),
        ("ill,90,10\nwell,5,95\nold,50,50\n", "ill,60,40\nwell,5,95\nold,50,50\n", "looks like a row"),
        ("dose,p,n\n10,90,10\n50,5,95\n", "dose,p,n\n50,25,75\n10,75,25\n", "head it 'state'"),
        (RAPID, "s,p,n,Total\nill,75,20,100\nwell,20,75,100\n", "'Total' is not the sum"),
        (RAPID, "s,p,q,Gesamt\nill,75,25,100\nwell,50,150,200\n", "'Gesamt' is the sum"),
        (RAPID, "p,n\n" + "0.5,0.5\n" * 1001, "up to 1,000 true states"),
    ],
    ids=["headless", "headless counts", "numbered states", "wrong total", "unknown total", "too many states"],
)
def test_tables_that_could_be_misread_are_refused(run, first, second, message):
    result = run(first, second, "--no-plot")
    assert result.exit_code == 2 and message in result.stderr


def test_data_sets_may_spell_their_labels_and_columns_differently():
    clean = pd.DataFrame({"y": ["ill"] * 40 + ["well"] * 40, "test": list("+++-" * 10 + "+---" * 10), "site": 1})
    untidy = clean.assign(y=["ILL"] * 39 + ["ill"] + ["Well"] * 40).rename(columns=str.upper)
    found = compare_instruments(clean, untidy, label="y", ignore=["site"])
    assert [each.counts.tolist() for each in found.instruments.values()] == [[[30, 10], [10, 30]]] * 2
