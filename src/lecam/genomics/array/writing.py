"""Write a VCF, plain or in BGZF blocks that tabix can index."""

import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from lecam.data.drafts import draft_of
from lecam.errors import InputError
from lecam.genomics.array.sites import Site, chromosome_key
from lecam.genomics.array.vcf import BLOCK_HEADER, LAST_BLOCK, Vcf

LEVELS = 200
"""A dosage is kept as a byte, in hundredths."""
CELLS_AT_ONCE = 1 << 20
GENOTYPE = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype, unphased">'
DOSAGE_FIELDS = [
    '##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency of ALT in these dosages">',
    '##INFO=<ID=RAF,Number=A,Type=Float,Description="Frequency of ALT in the reference">',
    '##INFO=<ID=R2,Number=A,Type=Float,Description="Expected squared correlation of dosage and truth; 1 if typed">',
    '##INFO=<ID=TYPED,Number=0,Type=Flag,Description="Called by the array; only missing calls are imputed">',
    '##INFO=<ID=IMP,Number=0,Type=Flag,Description="Imputed">',
    '##INFO=<ID=UNRELIABLE,Number=0,Type=Flag,Description="On the array, but imputed since its calls did not fit">',
    GENOTYPE,
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Expected copies of ALT">',
]
_GENOTYPES = ("0/0", "0/1", "1/1", "./.", "0", ".", "1")
CALL_CELLS = np.array([f"\t{call}" for call in _GENOTYPES], "S")
DOSAGE_CELLS = np.array(
    [f"\t{_GENOTYPES[(level + 50) // 100]}:{level / 100:g}" for level in range(LEVELS + 1)]
    + [f"\t{int(level > 100)}:{level / 200:g}" for level in range(LEVELS + 1)],
    "S",
)
"""By level, for diploid people and then for haploid ones."""
_BLOCK_BYTES = 0xFF00


def check_vcf_name(path: Path) -> None:
    """Refuse a name that does not say how to write it."""
    if not path.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz")):
        raise InputError(f"The output's name must end in .vcf.gz or .vcf, unlike {path.name}.")


class Writer:
    """Takes records, and remembers their chromosomes for the header."""

    def __init__(self, file: IO[bytes], compressed: bool) -> None:
        self.file, self.compressed = file, compressed
        self.chromosomes: dict[str, None] = {}

    def records(self, chromosome: str, sites: Sequence[Site], notes: Iterable[str], cells: np.ndarray) -> None:
        """Write sites, each with its INFO and FORMAT in `notes` and a row of cells."""
        self.chromosomes[chromosome] = None
        lines = [
            f"{chromosome}\t{site.position}\t{site.name}\t{site.ref}\t{site.alt or '.'}\t.\tPASS\t{note}".encode()
            + row.tobytes()
            for site, note, row in zip(sites, notes, cells, strict=True)
        ]
        self.write(b"\n".join([*lines, b""]).translate(None, b"\0"))

    def write(self, text: bytes) -> None:
        """Write lines as they are."""
        blocks = (_block(text[start : start + _BLOCK_BYTES]) for start in range(0, len(text), _BLOCK_BYTES))
        self.file.writelines(blocks if self.compressed else [text])


@contextmanager
def vcf_file(path: Path, like: Vcf, people: list[str], fields: list[str]) -> Iterator[Writer]:
    """Write a VCF on the build of another. It appears, whole, at the end of the block."""
    compressed = path.suffix.lower() != ".vcf"
    with draft_of(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as body, draft.open("wb") as whole:
        yield (writer := Writer(body, compressed))
        lengths = {name: like.lengths.get(chromosome_key(name)) for name in writer.chromosomes}
        header = [
            "##fileformat=VCFv4.2",
            "##source=lecam (for research; not validated for clinical use)",
            *([f"##reference={like.build}"] if like.build else []),
            *(f"##contig=<ID={name}{f',length={size}' if size else ''}>" for name, size in lengths.items()),
            *fields,
            "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *people]),
        ]
        Writer(whole, compressed).write("\n".join([*header, ""]).encode())
        body.seek(0)
        shutil.copyfileobj(body, whole)
        whole.write(LAST_BLOCK if compressed else b"")


def chunks(rows: int, people: int) -> Iterator[slice]:
    """Slices of rows that are small enough to format at once."""
    size = max(1, CELLS_AT_ONCE // people)
    return (slice(start, start + size) for start in range(0, rows, size))


def _block(text: bytes) -> bytes:
    packed = zlib.compress(text, 1, wbits=-15)
    return BLOCK_HEADER + struct.pack("<H", len(packed) + 25) + packed + struct.pack("<II", zlib.crc32(text), len(text))
