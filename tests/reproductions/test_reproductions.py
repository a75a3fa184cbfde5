import json

import pytest
from click.testing import CliRunner

from lecam import InputError
from lecam.cli import main
from lecam.reproductions import REPRODUCTIONS, reproduce
from lecam.reproductions.quantisation import WIDTHS

# Brackets on the deficiency of a rounded reading against the continuous one, in millionths, by width.
BRACKETS = {
    False: [
        (302, 321),
        (1809, 1929),
        (7407, 7512),
        (28941, 29027),
        (102644, 102721),
        (190105, 190182),
        (262616, 262693),
        (307981, 308058),
    ],
    True: [
        (301, 322),
        (1864, 1977),
        (7204, 7309),
        (27646, 27739),
        (87866, 87912),
        (120238, 120308),
        (126198, 126234),
        (126589, 126626),
    ],
}


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    monkeypatch.setattr("lecam.reproductions.methods.PENALTIES", [1000])

    def run(name, **options):
        result = reproduce(name, **options)
        result.plot(tmp_path / "plot.svg")
        assert "mathdefault" not in (tmp_path / "plot.svg").read_text()
        return result

    return run


def test_gaussian_finds_the_noise_and_nears_the_best_errors(drawn):
    found = drawn("gaussian")
    assert found.value("Le Cam", "noise") == pytest.approx(4.899, rel=0.03)
    assert found.value("Le Cam", "most noise on a clean dimension") < 0.15
    for metric in ("clean error", "noisy error"):
        assert found.value("Le Cam", metric) == pytest.approx(found.value("best possible", metric), rel=0.03)


def test_the_invariant_encoder_loses_on_the_source(drawn):
    found = drawn("invariance-trap", rows=2000)
    assert found.value("invariant, penalty 1000", "clean error") > 3 * found.value("source only", "clean error")
    for metric in ("clean error", "noisy error"):
        assert found.value("Le Cam", metric) == pytest.approx(found.value("best possible", metric), abs=0.01)


def test_the_gate_sees_what_a_wide_bandwidth_misses(drawn):
    found = drawn("proxy-blindness", rows=1000)
    assert found.value("bandwidth 10", "p-value") > 0.05 > found.value("bandwidth 0.5", "p-value")
    assert 0.25 < found.value("classifier", "total variation, at least") < found.value("truth", "total variation")
    assert found.value("gate", "deploys") == 0


@pytest.mark.parametrize("floor", BRACKETS)
def test_quantisation_lies_in_the_known_brackets(drawn, floor):
    found = drawn("quantisation", floor=floor)
    for width, (low, high) in zip(WIDTHS, BRACKETS[floor], strict=True):
        assert low <= 1e6 * found.value(f"width {width:g}", "deficiency") <= high
        assert found.value(f"width {width:g}", "risk inflation") >= 1


def test_the_estimate_is_consistent(drawn):
    found = drawn("consistency", sigma=5, repeats=8)
    assert found.value("truth", "deficiency") == pytest.approx(0.262085, abs=1e-5)
    assert found.value("all sizes", "slope of log error") == pytest.approx(-0.5, abs=0.15)


def test_the_command_lists_varies_prints_and_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return CliRunner().invoke(main, ["reproduce", *arguments])

    assert [line.split()[0] for line in run().stdout.splitlines()] == list(REPRODUCTIONS)
    rows = json.loads(run("sufficiency", "--draws", "4", "--rows", "500", "--json").stdout)["rows"]
    found = {(row["method"], row["metric"]): row["value"] for row in rows}
    assert found["mean (sufficient)", "deficiency"] == 0
    assert found["first draw", "deficiency"] == pytest.approx(0.322674568835)
    assert found["mean (sufficient)", "p-value"] > 0.05 > found["first draw", "p-value"]
    assert (tmp_path / "sufficiency.png").exists()
    assert "0.055" in run("sufficiency", "--rows", "50", "--no-plot").stdout
    for bad in (["nothing"], ["sufficiency", "--draws", "1"], ["sufficiency", "--mean", "nan"]):
        assert run(*bad).exit_code == 2
    with pytest.raises(InputError, match="no option 'size'"):
        reproduce("sufficiency", size=3)
