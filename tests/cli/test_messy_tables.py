"""The forms in which people save tables, through every command that reads one."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lecam import InputError
from lecam.data.files import read_table

DAYS = pd.date_range("2026-03-01", periods=30).repeat(10)


def plain(frame):
    return frame.to_csv(index=False).encode()


def european(frame):
    spelt = frame.assign(
        a=frame["a"].map("{:,.2f}".format).str.translate(str.maketrans(",.", ".,")), day=DAYS.strftime("%d.%m.%Y")
    )
    return spelt.to_csv(index=False, sep=";", decimal=",", na_rep="?", lineterminator="\r\n").encode("cp1252")


def exported(frame):
    spelt = frame.assign(y=frame["y"].str.upper() + " ", site=frame["site"].str.lower(), day=DAYS.strftime("%m/%d/%Y"))
    lines = spelt.rename(columns=lambda name: f" {name.upper()}").to_csv(index=False, sep="\t", na_rep="NA").split("\n")
    return "\n".join(["Field notes, March", "", *lines[:99], "", *lines[99:]]).encode("utf-16")


@pytest.fixture
def answers(rows, degrade, lecam_command):
    """What the commands say, given how each table is saved."""

    def dressed(frame):
        frame = frame.assign(a=1000 * frame["a"], c=frame["c"].mask(frame.index % 20 == 0), day=DAYS).round(2)
        return frame.assign(site=np.where(frame["d"] > 0, "Zürich", "Bern"))

    def run(source_form, target_form):
        Path("s.csv").write_bytes(source_form(dressed(rows(300, 0))))
        Path("t.csv.gz").write_bytes(gzip.compress(target_form(dressed(degrade(rows(300, 1))))))
        shutil.rmtree("out", ignore_errors=True)
        job = ("s.csv", "t.csv.gz", "--label", "y", "--learner", "linear", "--kernel", "noise", "--json")
        said = [
            json.loads(lecam_command(*arguments).stdout)[key]
            for key, arguments in [
                ("risk", ("transfer", *job, "-o", "out")),
                ("kinds", ("diagnose", *job)),
                ("risk", ("certify", "out", "t.csv.gz", "--json")),
                ("batches", ("monitor", "out", "t.csv.gz", "--time", "day", "--no-plot", "--json")),
            ]
        ]
        lecam_command("predict", "out", "t.csv.gz", "-o", "p.csv")
        lecam_command("simulate", "out", "s.csv", "-o", "z.csv")
        return said, [
            pd.read_csv(name).select_dtypes("number").fillna(0).to_numpy().tolist() for name in ("p.csv", "z.csv")
        ]

    return run


def test_messy_tables_give_the_clean_answers(answers):
    clean = answers(plain, plain)
    assert answers(european, exported) == clean
    assert answers(exported, european) == clean


@pytest.mark.parametrize("form", ["{:.2f} g", "({:.2f})", "{:.2f}-"])
def test_dressed_numbers_do_not_pass_for_identifiers(source, target, transfer, form):
    with pytest.raises(InputError, match="Column 'a' holds numbers written like"):
        transfer(source.assign(a=source["a"].abs().map(form.format)), target)


def test_codes_with_leading_zeros_match_in_a_file_of_digits_alone(source, target, transfer, tmp_path):
    code = {"ant": "01", "bee": "02", "cat": "X3"}
    coded = [frame.assign(kind=frame["y"].map(code)) for frame in (source, target)]
    result, digits = transfer(*coded), coded[1].query("y != 'cat'")
    digits.to_csv(tmp_path / "t.csv", index=False)
    expected = result.predict_proba(digits)
    np.testing.assert_allclose(result.predict_proba(tmp_path / "t.csv"), expected)
    np.testing.assert_allclose(result.predict_proba(digits.astype({"kind": int})), expected)


def test_one_row_in_any_form_gets_the_answer_that_it_gets_among_many(saved_result, target):
    rows = target.drop(columns="y").mask(np.eye(1200, 4, dtype=bool))
    expected = saved_result.predict_proba(rows)[:1]
    for row in (rows[:1], rows.iloc[0], rows.iloc[0].to_dict(), rows.to_numpy()[:1], {"A": None, **rows.iloc[0, 1:]}):
        np.testing.assert_allclose(saved_result.predict_proba(row), expected)


@pytest.mark.parametrize("output", ["z.csv", "z.parquet"])
def test_simulate_passes_other_columns_on_with_their_meaning(saved_result, source, tmp_path, output):
    source = source.assign(mass=6.096, code="007", sign="+1", y=source["y"].mask(source.index < 6))
    source.to_csv(tmp_path / "s.csv", index=False, sep=";", decimal=",", na_rep="NA")
    saved_result.write_simulated(tmp_path / "s.csv", tmp_path / output)
    written = read_table(tmp_path / output)
    assert (set(written.frame["mass"]), written.frame["y"].isna().sum()) == ({6.096}, 6)
    assert (written.verbatim("code")[0], written.verbatim("sign")[0]) == ("007", "+1")
