import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from lecam import InputError, infer_hla
from lecam.genomics.hla.kernel import TypingKernel
from lecam.reproductions import reproduce

SIDES = ["haplotype_1", "haplotype_2"]


def best_is_right(result, people):
    best = result.pairs.drop_duplicates("sample")
    assert best["sample"].tolist() == people["sample"].tolist()
    return (best[SIDES].to_numpy() == np.sort(people[SIDES].to_numpy())).all(1), best["probability"].to_numpy()


def codes(result):
    return {finding.code for finding in result.findings}


def mosaics(loci, count, seed):
    """Frequencies of many haplotypes, each a recombinant of two of 25 founders."""
    rng = np.random.default_rng(seed)
    founders = np.array(
        [[f"L{j}*{rng.integers(1, 7):02}:{rng.integers(1, 4):02}" for j in range(loci)] for _ in range(25)]
    )
    left, right, cuts = rng.integers(25, size=count), rng.integers(25, size=count), rng.integers(loci, size=(count, 1))
    names = ["~".join(row) for row in [*founders, *np.where(np.arange(loci) < cuts, founders[left], founders[right])]]
    return pd.Series([*[count / 15] * 25, *[1] * count], names).groupby(level=0).sum()


@pytest.mark.parametrize("kind", ["table", "phased", "unphased"])
def test_every_reference_comes_near_the_exact_posterior(kind, table, draw, type_at):
    people, known = draw(1000, 0), draw(3000, 1)
    reference = {"table": table, "phased": known, "unphased": type_at(known, 2)}[kind]
    result, exact = infer_hla(type_at(people), reference), infer_hla(type_at(people), table, method="em")
    (right, stated), (optimal, true) = best_is_right(result, people), best_is_right(exact, people)
    assert right.mean() >= optimal.mean() - 0.005
    assert np.abs(stated - true).mean() < 0.02
    assert result.verdict == "deploy"


def test_haplotypes_that_the_reference_lacks_get_honest_probabilities(draw, type_at):
    population = mosaics(4, 2000, 0)
    people, reference = draw(700, 0, population), type_at(draw(300, 1, population), 2)
    result = infer_hla(type_at(people), reference, truth=people)
    right, stated = best_is_right(result, people)
    assert stated.mean() == pytest.approx(right.mean(), abs=0.06)  # three standard errors
    assert result.evidence.label_free.lower < result.risk.estimate < result.evidence.label_free.upper
    exact = infer_hla(type_at(people), reference, method="em")
    assert "em_fallback" in codes(exact)
    assert best_is_right(exact, people)[0].mean() <= right.mean()


def test_twenty_loci_are_phased(draw, type_at):
    people = draw(150, 0, mosaics(20, 30, 0))
    result = infer_hla(type_at(people, 2))
    assert best_is_right(result, people)[0].mean() > 0.8  # of half a million phases each
    assert (result.genotypes["probability"] == 1).all()


def test_em_reaches_the_greatest_likelihood(draw, type_at):
    names = pd.Index(["A*01:01~B*07:02", "A*01:01~B*08:01", "A*02:01~B*07:02", "A*02:01~B*08:01"])
    people = draw(200, 0, pd.Series([0.4, 0.1, 0.2, 0.3], names))
    first, second = (names.get_indexer(people[side]) for side in SIDES)

    def loss(logits):
        f = softmax(logits)
        chances = np.where(first + second == 3, f[0] * f[3] + f[1] * f[2], f[first] * f[second])
        return -np.log(chances * (1 + (first != second))).sum()

    result, direct = infer_hla(type_at(people, 2), method="em"), minimize(loss, np.zeros(4))
    assert result.log_likelihood == pytest.approx(-direct.fun, abs=1e-3)
    assert result.frequencies.set_index("haplotype")["frequency"][names].tolist() == pytest.approx(
        softmax(direct.x), abs=1e-3
    )


def test_append_ignores_linkage(table):
    typings = pd.DataFrame({"gl": ["A*02+A*03^B*44:03+B*07^DRB1*07+DRB1*15"]})
    (pair,) = infer_hla(typings, table, method="append").pairs.itertuples()
    assert (pair.haplotype_1, pair.haplotype_2) == ("A*02:01~B*44:03~DRB1*07:01", "A*03:01~B*07:01~DRB1*15:01")
    assert pair.probability < 0.001


def test_everyone_is_answered_whatever_they_were_typed_at(table):
    strings = ["B*08+B*44^DRB1*03+DRB1*07", "", "A*80+A*01^B*08+B*08", "A*02:99+A*01:01", "A*03+A*03^DPB1*04+DPB1*04"]
    result = infer_hla(pd.DataFrame({"id": list("vwxyz"), "gl": strings}), table)
    found = result.genotypes.set_index("sample")
    assert found["genotype"]["v"].startswith("A*01:01+A*02:05^B*08:01+B*44:03")
    assert found["genotype"]["x"].startswith("A*01:01+A*80:01") and found["probability"]["x"] < 0.7
    assert found["genotype"]["y"].startswith("A*01:01+A*02:99")
    assert found["genotype"]["z"] == "A*03:02+A*03:02^B*07:02+B*07:02^DRB1*15:01+DRB1*15:01"
    assert found["notes"][["w", "x"]].tolist() == ["no typing", "first field not in the reference"]
    assert {"loci_left_out", "unknown_first_field", "not_typed"} <= codes(result)


def test_populations_are_matched_by_name():
    reference = pd.DataFrame(
        {"population": list("NNSS"), "haplotype": ["A*02:01", "A*02:07"] * 2, "count": [900, 100, 100, 900]}
    )
    typings = pd.DataFrame({"Region": ["n", "S", "W"], "A_1": "02", "A_2": "02"})
    result = infer_hla(typings, reference)
    assert result.genotypes["genotype"][:2].tolist() == ["A*02:01+A*02:01", "A*02:07+A*02:07"]
    assert result.genotypes["probability"].tolist() == pytest.approx([0.81, 0.81, 0.41], abs=0.04)
    assert "unknown_population" in codes(result)
    assert infer_hla(typings, reference, pooled=True).genotypes["genotype"].nunique() == 1


def test_frequencies_follow_a_population_that_differs(table, frequencies, draw, type_at):
    """Two factors are equal, since first fields cannot tell those haplotypes apart."""
    other = frequencies * [0.2, 0.5, 0.3, 3, 1, 0.5, 1, 6]
    people, other = draw(3000, 0, other), other / other.sum()
    result = infer_hla(type_at(people), table)
    found = result.frequencies.set_index("haplotype").loc[other.index]
    assert found["frequency"].tolist() == pytest.approx(other.tolist(), abs=0.012)
    assert other.between(found["lower"], found["upper"]).sum() >= 7
    assert (found["upper"] - found["lower"]).max() < 0.04
    assert (result.verdict, result.risk.estimate) == ("refuse", None)


def test_only_random_truth_certifies(table, draw, type_at):
    people = draw(600, 0)
    chosen = infer_hla(type_at(people), table, truth=people[:300], max_risk=0.2)
    assert chosen.risk.basis == "simulation"
    wrong = type_at(people[:300], 2).replace(":01", ":77", regex=True)
    assert infer_hla(type_at(people), table, truth=wrong, max_risk=0.2).verdict == "inconclusive"
    result = infer_hla(type_at(people), table, truth=wrong, random_sample=True, max_risk=0.2)
    assert (result.verdict, result.risk.basis) == ("refuse", "labels")


def test_a_doubtful_reference_withholds_deploy(table, draw, type_at):
    people = draw(400, 0)
    for reference, code in (
        (type_at(people, 2), "people_in_reference"),
        (table[:-2], "reference_truncated"),
        (draw(10, 1), "not_simulated"),
    ):
        result = infer_hla(type_at(people), reference)
        assert code in codes(result) and result.verdict != "deploy"


def test_gl_strings_read_back(table, draw, type_at):
    first = infer_hla(type_at(draw(40, 0)), table, top=3)
    again = infer_hla(first.genotypes[["sample", "phased"]], table, top=3)
    pd.testing.assert_frame_equal(again.pairs.drop(columns="probability"), first.pairs.drop(columns="probability"))
    assert infer_hla(first.genotypes, table).genotypes["genotype"].equals(first.genotypes["genotype"])


def test_the_kernel_loses_resolution_phase_and_loci(table, draw, type_at):
    alleles = {"A": ["A*02:01", "A*01:01"], "B": ["B*08:01", "B*44:02"], "C": ["C*07:01"]}
    kernel = TypingKernel.keeping({"A": 1, "B": 2, "C": 0}, alleles)
    pairs = [
        ["A*02:01~B*08:01~C*07:01", "A*01:01~B*44:02~C*07:01"],
        ["A*01:01~B*08:01~C*07:01", "A*02:01~B*44:02~C*07:01"],
    ]
    typed = kernel.sample(pd.DataFrame(pairs, columns=SIDES))
    assert typed.to_numpy().tolist() == [["A*01", "A*02", "B*08:01", "B*44:02", "", ""]] * 2

    typings = type_at(draw(100, 0))
    typings.loc[:29, ["B_1", "B_2"]] = None
    learned = infer_hla(typings, table).simulator
    assert learned.describe()["loci"]["B"]["untyped"] == pytest.approx(0.3)
    assert (learned.sample(draw(2000, 1))["B_1"] == "").mean() == pytest.approx(0.3, abs=0.03)


def test_the_command(lecam_command, table, draw, type_at, tmp_path):
    people = type_at(draw(50, 0)).assign(sample=["007", "=1+1", *map(str, range(48))])
    people.loc[2, "A_1"] = "<b>0,08</b>"
    people.to_csv("in.csv", index=False)
    table.to_excel("reference.xlsx", index=False)
    given = "hla", "in.csv", "--reference", "reference.xlsx"
    outputs = "-o", "out.tsv", "--genotypes", "g.csv", "--frequencies", "f.csv", "--report", "r.html"
    found = json.loads(lecam_command(*given, *outputs, "--json").stdout)
    assert [(cell["row"], cell["column"]) for cell in found["damaged"]] == [(4, "A_1")]
    pairs = pd.read_csv("out.tsv", sep="\t", dtype={"sample": str})
    assert list(pairs) == ["sample", *SIDES, "probability"]
    assert pairs["sample"].unique()[:2].tolist() == ["007", "'=1+1"]
    assert pairs.groupby("sample")["probability"].is_monotonic_decreasing.all()
    assert pairs.groupby("sample")["probability"].sum().between(0.9, 1 + 1e-9).all()
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;0,08" in page and "<b>0,08" not in page and "not validated for clinical use" in page

    lecam_command(*given, "-o", "again.tsv", "--max-risk", 0, "--require-deploy", status=3)
    assert (tmp_path / "again.tsv").read_bytes() == (tmp_path / "out.tsv").read_bytes()
    assert "is an input" in lecam_command(*given, "-o", "in.csv", status=2).output
    assert "must end in" in lecam_command(*given, "-o", "new.tsv", "--genotypes", "g.doc", status=2).output
    assert not (tmp_path / "new.tsv").exists()
    assert "Give a --reference" in lecam_command("hla", "in.csv", status=2).output


def test_bad_options(table, draw, type_at):
    for options in ({"method": "x"}, {"top": 0}, {"alpha": 1}, {"loci": "A,DPB1"}, {"population": "town"}):
        with pytest.raises(InputError, match="method|top|alpha|DPB1|town"):
            infer_hla(type_at(draw(5, 0)), table, **options)


def test_the_study_is_bayes_optimal(tmp_path):
    found = reproduce("hla")
    for study in ("", ", look-alikes"):
        for metric in ("allele accuracy", "phase accuracy"):
            assert found.value("Le Cam", metric + study) >= found.value("Bayes-optimal", metric + study) - 0.5
            assert found.value("append :01", metric + study) < 75
    assert found.value("Le Cam", "frequency correlation") >= 0.999
    assert found.value("Le Cam", "frequency correlation, other population") >= 0.999
    found.plot(tmp_path / "hla.png")


def test_a_haplotype_may_lack_drb345(draw):
    names = ["DRB3*01:01~DRB1*03:01", "DRBX*NNNN~DRB1*01:01", "DRB4*01:03~DRB1*04:01"]
    typings = pd.DataFrame({"DRB1_1": ["01", "04"], "DRB1_2": ["03", "04"], "DRB3": ["01", None]})
    result = infer_hla(typings, draw(300, 0, pd.Series(1.0, names)))
    assert result.genotypes["genotype"].tolist() == [
        "DRB3*01:01+DRBX*00:00^DRB1*01:01+DRB1*03:01",
        "DRB4*01:03+DRB4*01:03^DRB1*04:01+DRB1*04:01",
    ]
