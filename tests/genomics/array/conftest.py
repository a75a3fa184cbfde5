"""A small simulated population: haplotypes are mosaics of a few founders, with rare alleles of their own."""

from dataclasses import dataclass

import cyvcf2
import numpy as np
import pytest

import lecam

VARIANTS, REFERENCE_PEOPLE, STUDY_PEOPLE, FOUNDERS = 600, 60, 40, 10
HEADER = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'


@dataclass
class Records:
    """A VCF as lists that a test can edit: chromosome, position, REF, ALT, then a cell for each person."""

    people: list
    rows: list
    header: str = ""

    def write(self, path):
        contigs = "".join(f"##contig=<ID={name}>\n" for name in dict.fromkeys(row[0] for row in self.rows))
        columns = "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *self.people])
        lines = ["\t".join([c, str(p), ".", ref, alt, ".\t.\t.\tGT", *cells]) for c, p, ref, alt, *cells in self.rows]
        path.write_text(HEADER + self.header + contigs + "\n".join([columns, *lines, ""]))
        return path


class World:
    def __init__(self):
        rng = np.random.default_rng(0)
        count = 2 * (REFERENCE_PEOPLE + STUDY_PEOPLE)
        founders = rng.random((VARIANTS, FOUNDERS)) < rng.uniform(0.1, 0.7, (VARIANTS, 1))
        pieces = np.cumsum(rng.random((VARIANTS, count)) < 0.004, axis=0)
        copied = np.take_along_axis(rng.integers(FOUNDERS, size=(VARIANTS, count)), pieces, axis=0)
        alleles = np.take_along_axis(founders, copied, axis=1)
        self.rare = np.arange(2, VARIANTS, 4)
        alleles[self.rare] = np.arange(count) == rng.integers(count, size=(len(self.rare), 1))
        self.alleles = alleles.reshape(VARIANTS, -1, 2).astype(int)
        self.positions, self.typed = 1000 + 2000 * np.arange(VARIANTS), np.arange(0, VARIANTS, 4)
        self.common = np.arange(1, VARIANTS, 2)
        self.truth = self.alleles[:, REFERENCE_PEOPLE:].sum(axis=2)

    def records(self, people, variants, separator):
        names = [f"p{k}" for k in range(self.alleles.shape[1])][people]
        cells = [[f"{a}{separator}{b}" for a, b in row] for row in self.alleles[variants][:, people].tolist()]
        return Records(
            names, [["20", p, "A", "G", *row] for p, row in zip(self.positions[variants], cells, strict=True)]
        )

    def reference(self):
        return self.records(slice(REFERENCE_PEOPLE), slice(None), "|")

    def sequence(self):
        return self.records(slice(REFERENCE_PEOPLE, None), slice(None), "|")

    def calls(self):
        records = self.records(slice(REFERENCE_PEOPLE, None), self.typed, "/")
        records.rows = [[cell if cell != "1/0" else "0/1" for cell in row] for row in records.rows]
        return records

    def r2(self, dosages, variants=None):
        """The mean r² of single variants: by default, the common ones off the array."""
        chosen = [k for k in (self.common if variants is None else variants) if self.truth[k].std() > 0.2]
        return np.mean([np.corrcoef(dosages[k], self.truth[k])[0, 1] ** 2 for k in chosen])


@dataclass
class Imputed:
    result: object
    dosages: np.ndarray
    info: list
    path: object

    @property
    def codes(self):
        return {finding.code for finding in self.result.arrays[0].findings}


@pytest.fixture(scope="package")
def world():
    return World()


@pytest.fixture(scope="package")
def impute(world, tmp_path_factory):
    """Impute some records; by default, the clean ones."""

    def run(calls=None, reference=None, **options):
        folder = tmp_path_factory.mktemp("array")
        files = (
            (calls or world.calls()).write(folder / "calls.vcf"),
            (reference or world.reference()).write(folder / "ref.vcf"),
        )
        result = lecam.impute_array(*files, output := folder / "out.vcf.gz", **options)
        rows = [(record.format("DS")[:, 0].copy(), dict(record.INFO)) for record in cyvcf2.VCF(str(output))]
        return Imputed(result, np.array([row[0] for row in rows]), [row[1] for row in rows], output)

    return run


@pytest.fixture(scope="package")
def clean(impute):
    return impute()
