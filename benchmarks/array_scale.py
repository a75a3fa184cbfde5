"""How the command's CPU time and memory grow with sites, people and the reference's size.

Longer genomes repeat the real region, and more people are mosaics of the real haplotypes, so only cost is measured.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.array import FILES, LECAM, REFERENCE, measure, read

CELLS = np.array([b"\t0|0", b"\t0|1", b"\t1|0", b"\t1|1"])


def write_mosaics(path: Path, real: dict, people: int, copies: int, rng: np.random.Generator) -> Path:
    """People who copy a real haplotype for about 500 kb at a time, over `copies` repeats of the region."""
    sources, last = rng.integers(len(next(iter(real.values()))), size=2 * people), 0
    with path.open("wb") as file:
        file.write(b"##fileformat=VCFv4.2\n##contig=<ID=20>\n")
        file.write(b'##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER')
        file.write("\t".join(["\tINFO\tFORMAT", *(f"{path.stem}{k}" for k in range(people))]).encode() + b"\n")
        for copy in range(copies):
            for (position, ref, alt), alleles in real.items():
                position += 3_000_000 * copy
                moved = rng.integers(2 * people, size=rng.poisson(2 * people * (position - last) / 500_000))
                sources[moved], last = rng.integers(len(alleles), size=len(moved)), position
                cells = CELLS[2 * alleles[sources[::2]] + alleles[sources[1::2]]].tobytes()
                file.write(f"20\t{position}\t.\t{ref}\t{alt}\t.\t.\t.\tGT".encode() + cells + b"\n")
    return path


def main() -> None:
    real = read(REFERENCE, lambda record: record.genotype.array()[:, :2].ravel().astype(np.uint8))
    typed, rng = {key: real[key] for key in read(FILES / "array_sparse.vcf.gz")}, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for panel, people, copies in [(300, 200, 1), (300, 800, 1), (300, 2400, 1), (300, 200, 6), (5000, 200, 1)]:
            reference = write_mosaics(Path(folder, "reference.vcf"), real, panel, copies, rng)
            calls = write_mosaics(Path(folder, "study.vcf"), typed, people, copies, rng)
            output = Path(folder, "out.vcf.gz")
            _, seconds, memory = measure(
                [*LECAM, "impute", calls, "--reference", reference, "-o", output, "--overwrite"]
            )
            print(f"| {panel:,} | {people:,} | {copies * len(typed):,} | {seconds:.1f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
