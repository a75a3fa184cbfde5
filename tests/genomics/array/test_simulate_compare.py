"""The array as a kernel, its rates, lists of sites, maps, and comparing arrays."""

import cyvcf2
import numpy as np
import pandas as pd
import pytest
import torch

import lecam
from lecam.genomics.array.kernel import ArrayKernel
from lecam.genomics.array.lists import GeneticMap, read_array, read_people
from lecam.genomics.array.rates import site_rates


def write_sites(path, positions):
    path.write_text("".join(f"20\t{position}\n" for position in positions))
    return path


def genotypes(path):
    return np.array([record.gt_types.copy() for record in cyvcf2.VCF(str(path), gts012=True)])


def test_kernel_selects_forgets_phase_and_keeps_its_rates():
    kernel = ArrayKernel([0, 2], missing=[0.2, 0], error=[0, 0.1])
    alleles = torch.tensor([[0, 1], [1, 1], [1, 1]]).expand(20_000, 3, 2)
    calls, swapped = (kernel(x, torch.Generator().manual_seed(0)).numpy() for x in (alleles, alleles.flip(2)))
    np.testing.assert_array_equal(calls, swapped)
    assert np.isnan(calls).mean(axis=0) == pytest.approx([0.2, 1, 0], abs=0.01)
    assert np.nanmean(calls[:, [0, 2]], axis=0) == pytest.approx([1, 1.9], abs=0.01)


def test_site_rates_are_pooled_when_alike_and_kept_when_not():
    rng = np.random.default_rng(0)
    assert site_rates(rng.binomial(200, 0.01, 2000), 200) == pytest.approx(0.01, abs=0.004)
    assert site_rates(np.r_[60, np.zeros(999)], 200)[:2] == pytest.approx([0.3, 0], abs=0.01)


def test_a_perfect_array_gives_the_truth_without_phase(world, tmp_path):
    sites = write_sites(tmp_path / "sites.txt", [*world.positions[world.typed], 7])
    result = lecam.simulate_array(world.sequence().write(tmp_path / "s.vcf"), sites, output := tmp_path / "a.vcf")
    assert (genotypes(output) == world.truth[world.typed]).all()
    assert "|" not in output.read_text() and "1/0" not in output.read_text()
    assert (result.sites, result.sites_used) == (151, 150)


def test_rates_are_learned_from_real_calls(world, tmp_path):
    sequence, reference = world.sequence().write(tmp_path / "s.vcf"), world.reference().write(tmp_path / "r.vcf")
    sites, real = write_sites(tmp_path / "sites.txt", world.positions[world.typed]), tmp_path / "real.vcf.gz"
    lecam.simulate_array(sequence, sites, real, missing_rate=0.05, error_rate=0.02)
    paired = lecam.simulate_array(sequence, real, tmp_path / "paired.vcf", seed=1)
    unpaired = lecam.simulate_array(reference, real, tmp_path / "unpaired.vcf")
    assert (paired.missing_rate, paired.error_rate) == pytest.approx((0.05, 0.02), abs=0.006)
    assert (unpaired.missing_rate, unpaired.error_rate) == pytest.approx((0.05, 0.02), abs=0.008)
    calls = genotypes(tmp_path / "paired.vcf")
    assert np.mean((calls != world.truth[world.typed])[calls != 3]) == pytest.approx(0.02, abs=0.008)
    unphased = world.records(slice(60), slice(None), "/").write(tmp_path / "u.vcf")
    assert lecam.simulate_array(unphased, real, tmp_path / "unknown.vcf").findings[0].code == "errors-unknown"


def test_mixed_up_people_are_not_taken_for_errors(world, tmp_path):
    calls = world.calls()
    calls.people.reverse()
    with pytest.raises(lecam.InputError, match="not the same people"):
        lecam.simulate_array(
            world.sequence().write(tmp_path / "s.vcf"), calls.write(tmp_path / "c.vcf"), tmp_path / "o.vcf"
        )


def test_compare_ranks_arrays_and_predicts_imputation(world, clean, tmp_path):
    dense = write_sites(tmp_path / "dense.txt", world.positions[world.typed])
    sparse = write_sites(tmp_path / "<b>sparse.txt", world.positions[world.typed[::8]])
    reference, table, page = clean.path.with_name("ref.vcf"), tmp_path / "r2.csv", tmp_path / "page.html"
    result = lecam.compare_arrays([dense, sparse], reference, table, report=page)
    better, worse = (array.bins[-1].r2 for array in result.arrays)
    assert better == pytest.approx(clean.result.arrays[0].bins[-1].r2, abs=0.03) and worse < better - 0.1
    assert "5% and over: dense.txt covers" in result.summary()
    assert (pd.read_csv(table)["r2 dense.txt"][world.typed] == 1).all()
    assert "<b>" not in page.read_text() and "not validated for clinical use" in page.read_text()
    noisy = lecam.compare_arrays(dense, reference, error_rate=0.1, like=[f"p{k}" for k in range(30)])
    assert noisy.held_out == 30 and noisy.arrays[0].bins[-1].r2 < better - 0.03


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "20\t100\tA\tG\nX\t5\tC\tT\n"),
        ("a.txt", "\ufeffchr20 100 rs1 A G\r\nchrX 5 rs2 C T\r\n\r\n"),
        ("a.csv", "Name;Chr;Position;Ref;Alt\nrs1;20;100;a;g\nrs2;X;5;C;T\n"),
        ("a.csv", "20,100,A,G\nX,5,C,T\n"),
        ("a.tsv", "#CHROM\tPOS\tREF\tALT\n20\t100\tA\tG\nX\t5\tC\tT\n"),
        ("a.tsv", "##made by hand\n#CHROM\tPOS\tREF\tALT\n20\t100\tA\tG\nX\t5\tC\tT\n"),
        ("a.bim", "20\trs1\t0\t100\tG\tA\n23\trs2\t0\t5\tT\tC\n"),
    ],
)
def test_lists_of_sites(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    array = read_array(tmp_path / name)
    assert array.on("20").sites + array.on("X").sites == [(100, ".", "A", "G"), (5, ".", "C", "T")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("20\t100\n20\tsoon\n", "Row 2 .* 'soon'"),
        ("Name,Gene\nrs1,ABO\n", "no column for the chromosome"),
        ("", "a.txt"),
    ],
)
def test_bad_lists_of_sites(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(lecam.InputError, match=message):
        read_array(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plink.map", "chr20 . 1 1000\nchr20 . 3 2000\n"),
        ("shapeit.gmap", "pos\tchr\tcM\n1000\t20\t1\n2000\t20\t3\n"),
        ("hapmap.txt", "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\nchr20\t1000\t9\t1\nchr20\t2000\t9\t3\n"),
        ("impute.txt", "position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n1000 9 1\n2000 9 3\n"),
    ],
)
def test_genetic_maps(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    genetic_map = GeneticMap.read(tmp_path / name)
    assert genetic_map.centimorgans("20", np.array([1500, 1_002_000])) == pytest.approx([2, 4])
    with pytest.raises(lecam.InputError, match="no chromosome 21"):
        genetic_map.centimorgans("21", np.array([1500]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_lists_as_spreadsheets_save_them(tmp_path, encoding):
    text = 'Chip 2\n\n"Chr ";"Position"\n20;1.000.500\n20;1.002\n;\n21;7\nX;5\n'
    (tmp_path / "sites.csv").write_text(text, encoding=encoding)
    array = read_array(tmp_path / "sites.csv")
    assert [array.on(name).positions.tolist() for name in ("20", "X")] == [[1002, 1_000_500], [5]]
    (tmp_path / "people.csv").write_text('"p1",\n,\np2\n', encoding=encoding)
    assert read_people(tmp_path / "people.csv") == ["p1", "p2"]


@pytest.mark.parametrize("limit", ["MOST_PEOPLE", "MOST_SITES"])
def test_limits(world, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"lecam.genomics.array.vcf.{limit}", 5)
    with pytest.raises(lecam.InputError, match="limit"):
        read_array(world.calls().write(tmp_path / "calls.vcf"))
