"""Imputation: accuracy, honesty, and files as people keep them."""

import gzip
import json

import numpy as np
import pytest

import lecam
from lecam.genomics.array import copying, study, votes, windows

SWAPPED = {"0/0": "1/1", "1/1": "0/0", "0/1": "0/1"}


def test_dosages_are_accurate_and_calls_are_kept(world, clean):
    assert world.r2(clean.dosages) > 0.9
    assert (clean.dosages[world.typed] == world.truth[world.typed]).all()
    assert [k for k, info in enumerate(clean.info) if "TYPED" in info] == list(world.typed)
    assert [info["AF"] for info in clean.info] == pytest.approx(clean.dosages.mean(axis=1) / 2, abs=1e-3)


def test_stated_accuracy_is_the_measured_one(world, clean):
    stated = np.array([info["R2"] for info in clean.info])
    polymorphic = [k for k in world.common if world.truth[k].std() > 0.2]
    assert stated[polymorphic].mean() == pytest.approx(world.r2(clean.dosages), abs=0.04)
    frequency = world.alleles[:, :60].mean(axis=(1, 2))[:, None]
    chosen = [k for k in world.common if 0.05 <= frequency[k] <= 0.95]
    x, y = (np.where(frequency > 0.5, 2 - values, values)[chosen].ravel() for values in (clean.dosages, world.truth))
    assert clean.result.arrays[0].bins[-1].r2 == pytest.approx(np.corrcoef(x, y)[0, 1] ** 2, abs=0.03)


def test_private_alleles_are_lost_and_not_passed_on(world, clean):
    assert np.mean([clean.info[k]["R2"] for k in world.rare]) < 0.05
    assert clean.dosages[world.rare].mean() < 0.004  # plain copying would give 0.01
    private = world.alleles[world.rare, :60].sum() / 60
    assert clean.result.arrays[0].lost.alleles_per_person == pytest.approx(private, abs=0.1)


def test_prefixes_swaps_flips_repeats_and_order_change_nothing(world, impute, clean):
    calls = world.calls()
    for k, row in enumerate(calls.rows):
        row[0], row[2:4] = "chr20", ["AG", "GA", "TC", "CT"][k % 4]
        row[4:] = [SWAPPED[cell] if k % 2 else cell for cell in row[4:]]
    calls.rows = [*calls.rows[::-1], calls.rows[3]]
    messy = impute(calls)
    assert (messy.dosages == clean.dosages).all()
    assert messy.codes == {"swapped", "flipped", "repeated"}


def test_sites_of_unknown_strand_are_imputed_when_others_are_flipped(world, impute):
    calls, reference = world.calls(), world.reference()
    for row in calls.rows[:20]:
        row[2:4] = "TC"
    calls.rows[50][2:4], reference.rows[200][2:4] = "TA", "AT"
    found = impute(calls, reference)
    assert "ambiguous" in found.codes and "IMP" in found.info[200]
    assert np.abs(found.dosages[200] - world.truth[200]).mean() < 0.1


def test_records_with_several_alleles_are_split(world, impute):
    reference, calls = world.reference(), world.calls()
    reference.rows[40][2:] = ["AT", "A,GT", *(cell.replace("1", "2") for cell in reference.rows[40][4:])]
    calls.rows[11][3:] = ["C,G", *(cell.replace("1", "2") for cell in calls.rows[11][4:])]
    found = impute(calls, reference)
    assert not found.dosages[40].any()
    assert (found.dosages[[41, 45]] == world.truth[[40, 44]]).all()


def test_missing_calls_are_filled_and_a_bad_site_is_replaced(world, impute):
    calls, bad = world.calls(), np.argmax(world.truth[world.typed].std(axis=1))
    calls.rows[bad][4:] = calls.rows[bad][:3:-1]
    for row in calls.rows[1::5]:
        row[4:14] = ["./."] * 10
    found, filled = impute(calls), world.typed[1::5]
    assert [k for k, info in enumerate(found.info) if "UNRELIABLE" in info] == [world.typed[bad]]
    assert world.r2(found.dosages, [world.typed[bad]]) > 0.8
    assert np.abs(found.dosages[filled, :10] - world.truth[filled, :10]).mean() < 0.06
    assert found.result.arrays[0].missing_rate == pytest.approx(0.05, abs=0.002)


def test_haploid_calls_give_haploid_dosages(world, impute):
    calls, reference = world.calls(), world.reference()
    for row, first in zip(calls.rows, world.alleles[world.typed, 60, 0], strict=True):
        row[0], row[4] = "23", str(first)
    for row in reference.rows:
        row[0], row[4] = "chrX", row[4][0]
    found = impute(calls, reference)
    assert np.abs(found.dosages[world.common, 0] - world.alleles[world.common, 60, 0]).mean() < 0.04
    cells = gzip.decompress(found.path.read_bytes()).decode().splitlines()[-1].split("\t")
    assert cells[0] == "chrX" and "/" not in cells[9] and "/" in cells[10]


def test_chromosomes_windows_batches_and_few_states(world, impute, clean, monkeypatch):
    monkeypatch.setattr(windows, "MOST_VARIANTS", 250)
    monkeypatch.setattr(windows, "FLANK_BASES", 200_000)
    monkeypatch.setattr(study, "BATCH", 25)
    for module in (copying, votes):
        monkeypatch.setattr(module, "STATES", 80)
        monkeypatch.setattr(module, "DEPTH", 4)
    calls, reference = world.calls(), world.reference()
    calls.rows += [["21", *row[1:]] for row in calls.rows] + [["5", *calls.rows[0][1:]]]
    reference.rows += [[name, *row[1:]] for name in ("21", "22") for row in reference.rows]
    found = impute(calls, reference)
    assert (found.result.variants, found.result.arrays[0].sites_used) == (1200, 300)
    assert "other-chromosomes" in found.codes
    assert min(map(world.r2, np.split(found.dosages, 2))) > world.r2(clean.dosages) - 0.03


def test_far_from_the_array_only_frequencies_remain(world, impute):
    calls, reference = world.calls(), world.reference()
    calls.people, calls.rows = calls.people[:1], [row[:5] for row in calls.rows]
    reference.rows += [[row[0], row[1] + 30_000_000, *row[2:]] for row in reference.rows]
    found = impute(calls, reference)
    far = [found.info[600 + k] for k in world.common]
    assert np.abs([info["AF"] - info["RAF"] for info in far]).mean() < 0.03
    assert np.mean([info["R2"] for info in far]) < 0.3


def set_cell(text):
    return lambda calls, reference: reference.rows[300].__setitem__(9, text)


def other_builds(calls, reference):
    calls.header, reference.header = "##reference=file:///hg19.fa\n", "##reference=GRCh38\n"


def other_lengths(calls, reference):
    calls.header, reference.header = (f"##contig=<ID=20,length={size}>\n" for size in (63025520, 64444167))


def each_call(column, change):
    return lambda calls, reference: [row.__setitem__(column, change(row[column])) for row in calls.rows]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (set_cell("0/1"), "not phased: p5 .* 20:601000"),
        (set_cell(".|."), "missing call for p5"),
        (set_cell("0|1|1"), "more than two alleles"),
        (set_cell("0|2"), "ALT does not list"),
        (set_cell("x"), "damaged or cut short after 20:599000"),
        (lambda calls, reference: reference.rows.reverse(), "not sorted"),
        (other_builds, "different genome builds: their headers say GRCh37 and GRCh38"),
        (other_lengths, "different genome builds: chromosome 20 has 63,025,520"),
        (each_call(1, lambda position: position + 19_354), "different genome builds: only 0 of"),
        (each_call(3, lambda alt: "T"), "different genome builds"),
        (each_call(0, lambda name: "7"), "chromosomes '7', which ref.vcf lacks"),
        (lambda calls, reference: calls.rows.clear(), "holds no calls"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(world, tmp_path, spoil, message):
    spoil(calls := world.calls(), reference := world.reference())
    files = calls.write(tmp_path / "calls.vcf"), reference.write(tmp_path / "ref.vcf")
    with pytest.raises(lecam.InputError, match=message):
        lecam.impute_array(*files, tmp_path / "out.vcf")
    assert set(tmp_path.iterdir()) == set(files)


def test_the_command_repeats_python_and_guards_files(clean, lecam_command, tmp_path):
    calls, reference = clean.path.with_name("calls.vcf"), clean.path.with_name("ref.vcf")
    command = "array", "impute", calls, "--reference", reference, "-o"
    printed = json.loads(lecam_command(*command, "out.vcf", "--json").stdout)
    assert printed["arrays"] == clean.result.to_dict()["arrays"]
    assert (tmp_path / "out.vcf").read_bytes() == gzip.decompress(clean.path.read_bytes())
    assert "--overwrite" in lecam_command(*command, "out.vcf", status=2).stderr
    assert "is an input" in lecam_command(*command, calls, "--overwrite", status=2).stderr
    assert ".vcf.gz" in lecam_command(*command, "out.csv", status=2).stderr


def test_a_download_that_was_cut_short_is_refused(clean, tmp_path):
    whole = clean.path.read_bytes()
    first_two_blocks = (
        (end := int.from_bytes(whole[16:18], "little") + 1) + int.from_bytes(whole[end + 16 : end + 18], "little") + 1
    )
    for size in (len(whole) // 2, first_two_blocks, len(whole) - 28):
        (cut := tmp_path / "cut.vcf.gz").write_bytes(whole[:size])
        with pytest.raises(lecam.InputError, match="cut short"):
            lecam.impute_array(cut, clean.path.with_name("ref.vcf"), tmp_path / "out.vcf")
