"""Read VCF and BCF files, splitting records with several alternative alleles."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lecam.errors import InputError, needs
from lecam.genomics.array.sites import HAPLOID, MISSING, Assay, Chromosome, Site, chromosome_key

with needs("genomics"):
    import cyvcf2

BLOCK_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
LAST_BLOCK = BLOCK_HEADER + bytes.fromhex("1b000300") + bytes(8)
"""What starts each block of a file that bgzip wrote, and what ends the file."""
MOST_PEOPLE, MOST_SITES = 1_000_000, 10_000_000
_ABSENT = -2  # htslib's second allele of a haploid call; a missing one is -1
_BUILDS = {
    "NCBI36": r"hg18|ncbi36|\bb36",
    "GRCh37": r"grch37|hg19|hs37|\bb37|g1k_v37|assembly19",
    "GRCh38": r"grch38|hg38|hs38|\bb38|assembly38",
    "CHM13": r"chm13",
}


class Record(NamedTuple):
    """A line of a VCF."""

    chromosome: str
    sites: list[Site]
    alleles: np.ndarray
    """(people, 3): two allele numbers, negative if missing, and whether they are phased."""

    @property
    def place(self) -> str:
        return f"{self.chromosome}:{self.sites[0].position}"

    def calls(self, allele: int) -> np.ndarray:
        """Everyone's copies of an allele, coded as in `sites`."""
        first, second = self.alleles[:, 0], self.alleles[:, 1]
        copies = np.where(
            second == _ABSENT, HAPLOID + 2 * (first == allele), (first == allele) * 1 + (second == allele)
        )
        return np.where((first < 0) | (second == -1), MISSING, copies).astype(np.uint8)


class Vcf:
    """A file's header, and its records on request."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = existing(path), path.name
        _check_whole(path)
        with closing(self._open()) as reader:
            self.people: list[str] = list(reader.samples)
            header = reader.raw_header
        if len(self.people) > MOST_PEOPLE:
            raise InputError(f"{self.name} has {len(self.people):,} people, and the limit is {MOST_PEOPLE:,}.")
        contigs = re.findall(r"^##contig=<ID=([^,>]+).*?\blength=(\d+)", header, re.MULTILINE)
        self.lengths = {chromosome_key(name): int(length) for name, length in contigs}
        stated = " ".join(re.findall(r"^##(?:reference|assembly)=.*|\bassembly=[^,>]*", header, re.MULTILINE)).lower()
        builds = [build for build, pattern in _BUILDS.items() if re.search(pattern, stated)]
        self.build = builds[0] if len(builds) == 1 else ""
        self._spans: dict[str, tuple[int, int]] = {}

    def records(self, only: Assay | None = None) -> Iterator[Record]:
        """The records in the file's order: all, or those at the positions of `only`."""
        place, wanted, self._spans = "its header", {}, {}
        with closing(self._open()) as reader:
            try:
                for line in reader:
                    name, position = line.CHROM, line.POS
                    first, last = self._spans.get(name, (position, position))
                    self._spans[name] = min(first, position), max(last, position)
                    if only is not None and name not in wanted:
                        wanted[name] = set(only.on(name).positions.tolist())
                    if only is None or position in wanted[name]:
                        ref, alts = line.REF, line.ALT or [""]
                        sites = [Site(position, line.ID or ".", *trimmed(ref, alt)) for alt in alts]
                        yield Record(name, sites, self._alleles(line))
                    place = f"{name}:{position}"
            except InputError:
                raise
            except Exception as error:  # cyvcf2 raises nothing narrower
                raise InputError(f"{self.name} is damaged or cut short after {place}: {error}") from error

    def assay(self, only: Assay | None = None) -> Assay:
        """Read the sites, and the calls, which stay on disk."""
        found: dict[str, tuple[list[Site], list[int]]] = defaultdict(lambda: ([], []))
        names, rows = {}, 0
        with tempfile.TemporaryFile() as store:
            for record in self.records(only):
                names[key := chromosome_key(record.chromosome)] = record.chromosome
                for allele, site in enumerate(record.sites, 1):
                    found[key][0].append(site)
                    found[key][1].append(rows)
                    check_sites(rows := rows + 1, self.name)
                    store.write(record.calls(allele).tobytes())
            store.flush()
            shape = rows, len(self.people)
            calls = np.memmap(store, np.uint8, "r", shape=shape) if all(shape) else np.empty(shape, np.uint8)
        chromosomes = {key: Chromosome.of(names[key], *lists) for key, lists in found.items()}
        spans = {chromosome_key(name): span for name, span in self._spans.items()}
        return Assay(self.name, chromosomes, self.people, calls, self.lengths, self.build, spans)

    def _open(self) -> cyvcf2.VCF:
        try:
            return cyvcf2.VCF(str(self.path.resolve()))
        except Exception as error:
            raise InputError(
                f"{self.name} cannot be read as VCF or BCF. It needs a ##fileformat line first, and a #CHROM line "
                "with tabs between the columns and no sample named twice."
            ) from error

    def _alleles(self, line: cyvcf2.Variant) -> np.ndarray:
        if not self.people:
            return np.empty((0, 3), np.int16)
        if "GT" not in line.FORMAT:
            raise InputError(f"{self.name} has no genotypes (GT) at {line.CHROM}:{line.POS}.")
        alleles = line.genotype.array()
        if alleles.shape[1] > 3:
            raise InputError(f"{self.name} has a call with more than two alleles at {line.CHROM}:{line.POS}.")
        if alleles.max() > 1 and alleles.max() > len(line.ALT):
            raise InputError(f"{self.name} calls an allele at {line.CHROM}:{line.POS} that ALT does not list.")
        return alleles if alleles.shape[1] == 3 else np.insert(alleles, 1, _ABSENT, axis=1)


def check_sites(count: int, name: str) -> None:
    """Refuse more sites than any array has. They are held in memory."""
    if count > MOST_SITES:
        raise InputError(f"{name} has over {MOST_SITES:,} sites, the limit for an array. Take a chromosome at a time.")


def existing(path: Path) -> Path:
    """The path, if it is a file."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}.")
    return path


def _check_whole(path: Path) -> None:
    """Refuse a file of blocks that lacks the last, empty one. htslib would only warn, and stop early."""
    with path.open("rb") as file:
        if file.read(len(BLOCK_HEADER))[10:] == BLOCK_HEADER[10:]:
            file.seek(max(0, path.stat().st_size - len(LAST_BLOCK)))
            if file.read() != LAST_BLOCK:
                raise InputError(f"{path.name} is cut short: its end is missing. Copy or download it again.")


def trimmed(ref: str, alt: str) -> tuple[str, str]:
    """Alleles in capitals and without a common ending, which a record with other alleles may have needed."""
    ref, alt = ref.upper(), alt.upper() if alt.isalpha() else alt
    while len(ref) > 1 and len(alt) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return ref, alt
