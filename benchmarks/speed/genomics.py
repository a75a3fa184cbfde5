"""HLA typing, single cells and genotyping arrays, on made-up people and tissues.

Beagle and haplo.em are timed where `beagle`, and `Rscript` with haplo.stats, are on the PATH.
"""

import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cells_scale import PEER as LOGISTIC_REGRESSION
from benchmarks.speed.timing import Call, Case, Peer

LOCI = ("A", "C", "B", "DRB1", "DQB1")
PHASED = np.array([b"\t0|0", b"\t0|1", b"\t1|0", b"\t1|1"])
UNPHASED = np.array([b"\t0/0", b"\t0/1", b"\t0/1", b"\t1/1"])


def cases(folder: Path, large: bool, seed: int) -> Iterator[Case]:
    """Write the inputs, and yield the cases."""
    people, cells, genes, variants = (10_000, 12_000, 5000, 12_000) if large else (300, 1500, 2000, 3000)
    studied = 400 if large else 50
    # A child's peak memory counts its parent's, which must stay small.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(write_typings, folder, people, 1500, seed).result()
        pool.submit(write_cells, folder, cells, genes, seed).result()
        pool.submit(write_genomes, folder, 200, studied, variants, seed).result()
        pool.submit(_compile_loops, folder).result()

    yield Case(
        "hla",
        f"{people:,} people, 5 loci; reference of 1,500",
        "hla typings.csv --reference reference.csv -o pairs.tsv",
        _call("infer_hla", "'typings.csv', 'reference.csv'", ".pairs"),
    )
    yield Case(
        "hla, phasing by EM",
        f"{people:,} people, 5 loci",
        "hla two-field.csv --method em -o pairs.tsv",
        _call("infer_hla", "'two-field.csv', method='em'", ".pairs"),
        _haplo_em(folder),
    )
    size = f"{cells:,} cells × {genes:,} genes"
    script = f"import sys; sys.argv[1:] = 'source.h5ad', 'target.h5ad'\n{LOGISTIC_REGRESSION}"
    yield Case(
        "cells",
        size,
        "cells source.h5ad target.h5ad --label cell_type -o cells",
        _call("transfer_cells", "'source.h5ad', 'target.h5ad', 'cell_type'"),
        Peer("logistic regression, unadapted", script),
    )
    predict = Call("import lecam; result = lecam.load('cells')", "result.predict('target.h5ad')")
    yield Case("cells, predict", size, "predict cells target.h5ad -o cells.csv", predict)

    size = f"{studied} people, {variants:,} variants; reference of 200"
    yield Case(
        "array simulate",
        size,
        "array simulate sequence.vcf --array chip.tsv -o simulated.vcf.gz",
        _call("simulate_array", "'sequence.vcf', 'chip.tsv', 'simulated.vcf.gz', overwrite=True"),
    )
    beagle = ["beagle", "ref=panel.vcf", "gt=calls.vcf", "out=beagle", "nthreads=1"]
    yield Case(
        "array impute",
        size,
        "array impute calls.vcf --reference panel.vcf -o dosages.vcf.gz",
        _call("impute_array", "'calls.vcf', 'panel.vcf', 'dosages.vcf.gz', overwrite=True"),
        _program("Beagle", beagle) if shutil.which("beagle") else None,
    )
    compare = _call("compare_arrays", "'chip.tsv', 'panel.vcf'")
    yield Case("array compare", f"{variants:,} variants", "array compare chip.tsv --reference panel.vcf", compare)


def draw_haplotypes(count: int, loci: tuple[str, ...], rng: np.random.Generator) -> np.ndarray:
    """Two-field alleles, (count, loci): copies of 400 founders of falling frequency, which sometimes recombine."""
    first, second = rng.integers(1, 16, (400, len(loci))), rng.geometric(0.6, (400, len(loci)))
    founders = np.char.array(loci) + "*" + np.char.mod("%02d:", first) + np.char.mod("%02d", second)
    shares = 1 / np.arange(5, 405)
    pieces = np.cumsum(rng.random((count, len(loci))) < 0.1, axis=1).clip(max=len(loci) - 1)
    copied = np.take_along_axis(rng.choice(400, pieces.shape, p=shares / shares.sum()), pieces, axis=1)
    return np.take_along_axis(np.asarray(founders, dtype=object), copied, axis=0)


def write_typings(folder: Path, people: int, reference: int, seed: int, loci: tuple[str, ...] = LOCI) -> None:
    """Unphased typings: a reference, and other people at two fields and at one."""
    pairs = draw_haplotypes(2 * (people + reference), loci, np.random.default_rng(seed)).reshape(-1, 2, len(loci))
    columns = {
        f"{locus}_{k + 1}": copy for j, locus in enumerate(loci) for k, copy in enumerate(np.sort(pairs[..., j]).T)
    }
    table = pd.DataFrame(columns).rename_axis("sample")
    table[:reference].to_csv(folder / "reference.csv")
    table[reference:].to_csv(folder / "two-field.csv")
    table[reference:].map(lambda allele: allele.partition(":")[0]).to_csv(folder / "typings.csv")


def write_cells(folder: Path, cells: int, genes: int, seed: int, types: int = 8) -> None:
    """A deep source of a third as many cells, and a shallow target with other capture."""
    from lecam.genomics.cells.demo import Tissue

    tissue, capture = Tissue.random(types, genes, seed=seed), np.random.default_rng(seed).lognormal(0, 0.7, genes)
    tissue.read(cells // 3, 4000, seed=seed).write_h5ad(folder / "source.h5ad")
    target = tissue.read(cells, 500, capture=capture, seed=seed + 1)
    del target.obs["cell_type"]
    target.write_h5ad(folder / "target.h5ad")


def write_genomes(folder: Path, panel: int, studied: int, variants: int, seed: int) -> None:
    """Mosaics of 60 founders, with a variant every 250 bases and every tenth on the array."""
    rng, people = np.random.default_rng(seed), panel + studied
    copied, rows = rng.integers(60, size=2 * people), np.empty((variants, people), np.uint8)
    for row in rows:
        moved = rng.integers(len(copied), size=rng.poisson(len(copied) / 2000))
        copied[moved] = rng.integers(60, size=len(moved))
        alleles = (rng.random(60) < rng.beta(0.5, 2))[copied]
        row[:] = 2 * alleles[::2] + alleles[1::2]
    positions = 250 * np.arange(1, variants + 1)
    _write_vcf(folder / "panel.vcf", positions, rows[:, :panel], PHASED, "r")
    _write_vcf(folder / "sequence.vcf", positions, rows[:, panel:], PHASED, "s")
    _write_vcf(folder / "calls.vcf", positions[::10], rows[::10, panel:], UNPHASED, "s")
    pd.DataFrame({"CHROM": 1, "POS": positions[::10]}).to_csv(folder / "chip.tsv", sep="\t", index=False)


def _write_vcf(path: Path, positions: np.ndarray, rows: np.ndarray, cells: np.ndarray, prefix: str) -> None:
    columns = ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *(f"{prefix}{k}" for k in range(rows.shape[1]))]
    with path.open("wb") as file:
        file.write(b'##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n')
        file.write("\t".join(columns).encode() + b"\n")
        for position, row in zip(positions, rows, strict=True):
            file.write(f"1\t{position}\t.\tA\tG\t.\t.\t.\tGT".encode() + cells[row].tobytes() + b"\n")


def _compile_loops(folder: Path) -> None:
    """Fill numba's cache, which only a first run pays for."""
    import lecam

    (tiny := folder / "tiny").mkdir()
    write_genomes(tiny, 200, 5, 300, seed=0)
    lecam.impute_array(tiny / "calls.vcf", tiny / "panel.vcf", tiny / "dosages.vcf")


def _call(function: str, arguments: str, then: str = "") -> Call:
    return Call(f"from lecam import {function}", f"{function}({arguments}){then}")


def _program(name: str, arguments: list[str]) -> Peer:
    return Peer(name, f"import subprocess; subprocess.run({arguments!r}, check=True)")


def _haplo_em(folder: Path) -> Peer | None:
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(haplo.stats)"], capture_output=True).returncode
    ):
        return None
    from benchmarks.hla_peers import HAPLO_EM

    pd.read_csv(folder / "two-field.csv", index_col="sample").to_csv(folder / "in.csv", index=False)
    (folder / "run.R").write_text(HAPLO_EM)
    return _program("haplo.em", ["Rscript", "run.R", ".", "1"])
