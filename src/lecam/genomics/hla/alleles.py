"""Names of loci and alleles, as laboratories write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from lecam.genomics.hla.typings import UNTYPED, Copy

DRB345 = "DRB345"
"""DRB3, DRB4 and DRB5 count as one locus, since a haplotype has at most one of them."""
ABSENT = "DRBX*00:00"
"""The allele of a haplotype that has none of the three."""
LOCI = ("F", "G", "A", "E", "C", "B", "MICA", "MICB", "DRA", DRB345, "DRB1", "DQA1", "DQB1", "DPA1", "DPB1")
"""In their order on the chromosome."""
GENES = {name: name for name in (*LOCI, "DRB3", "DRB4", "DRB5", "DRBX")} | {
    "CW": "C",
    "DR": "DRB1",
    "DQ": "DQB1",
    "DP": "DPB1",
    "DQA": "DQA1",
    "DQB": "DQB1",
    "DPA": "DPA1",
    "DPB": "DPB1",
    "DRB3/4/5": DRB345,
}
BLANKS = frozenset({"", "-", "--", "–", "—", ".", "X", "0", "00", "0000", "00:00"})
MISSING = frozenset({"NONE", "NA", "N/A", "#N/A", "NAN", "NULL", "<NA>", "?", "NT", "ND", "MISSING", "UNTYPED", "****"})

NAMED = re.compile(r"(?i)(?:HLA[-_ ]?)?([A-Z][A-Z0-9]*)\*(.+)")
"""A gene, a star and the rest."""
_FIELDS = re.compile(r"(\d{1,4})((?::\d{2,4}){0,3})([NLSQCA]?)")
_OLD = re.compile(r"(\d\d)(\d\d)(?:\d\d){0,2}([NLSQCA]?)")
_CODE = re.compile(r"\d{2,4}(:\d{2,4}){1,2}[GPg]|\d{2,4}:[A-Z]{2,6}")
_ANTIGEN = re.compile(r"(?i)(?:HLA-)?(A|B|Cw?|DR|DQ)([1-9]\d{0,3})")
_NO_GENE = re.compile(r"(?i)(DRB\w+\*)?(N{4}|00:?00)|ABSENT|NOT PRESENT")

Expand = Callable[[str], Iterable[str]]
"""Gives the alleles behind a G or P group, an allele code or an antigen."""


class Damaged(ValueError):
    """Text that is no typing."""


def first_field(name: str) -> str:
    """A*02 for A*02:01."""
    return name.partition(":")[0]


def is_resolved(name: str) -> bool:
    """Whether a name has two fields."""
    return ":" in name


def with_01(name: str) -> str:
    """The name with a second field of 01, unless it has one."""
    return name if is_resolved(name) else f"{name}:01"


def is_vague(copy: Copy) -> bool:
    """Whether a copy is untyped, or typed by first field."""
    return not copy or not all(map(is_resolved, copy))


def locus_of(gene: str) -> str:
    """The locus that a gene belongs to."""
    return DRB345 if gene in ("DRB3", "DRB4", "DRB5", "DRBX") else gene


def gene_named(text: str) -> str:
    """The usual spelling of a gene."""
    return GENES.get(text.upper(), text.upper())


def in_order(loci: Iterable[str]) -> list[str]:
    """Loci along the chromosome; any that lecam does not know follow, in the order given."""
    return sorted(dict.fromkeys(loci), key=lambda locus: LOCI.index(locus) if locus in LOCI else len(LOCI))


def read_copy(text: str, gene: str | None, expand: Expand) -> tuple[str | None, Copy | None]:
    """The locus and the alternatives of one copy, such as 03:01/04 in a column of `gene`. A blank gives None."""
    locus, text = gene and locus_of(gene), unicodedata.normalize("NFKC", text)
    text = re.sub(r"^(\d+)\.0$", r"\1", text)  # as pandas saves first fields in a column with gaps
    if _NO_GENE.fullmatch(text) and (locus == DRB345 or (not gene and text.upper().startswith("DRB"))):
        return DRB345, frozenset([ABSENT])
    if text.upper() in BLANKS | MISSING:
        return locus, None if text.upper() in BLANKS else UNTYPED
    names: set[str] = set()
    stem = ""
    for part in re.split(r"(?<=[^/\s])\s+(?=[^/\s])|\s*/\s*", re.sub(r"\s*\*\s*(?=\d)", "*", text).rstrip("*")):
        if antigen := _ANTIGEN.fullmatch(part):
            gene, prefix = gene_named(antigen[1]), antigen[1].upper()
            found = _expanded(("Cw" if gene == "C" else prefix) + antigen[2], expand)
        else:
            if named := NAMED.fullmatch(part):
                gene, part = gene_named(named[1]), named[2]
            elif ":" not in part:
                part = stem + part  # 03:01/04 is 03:01 or 03:04
            if gene in (None, DRB345):
                raise Damaged(text)
            stem, found = part[: part.rfind(":") + 1], _alleles(str(gene), part, expand)
        if (locus := locus or locus_of(str(gene))) != locus_of(str(gene)):
            raise Damaged(text)
        names.update(found)
    return locus, frozenset(names)


def _expanded(code: str, expand: Expand) -> list[str]:
    names = [NAMED.fullmatch(name) for name in expand(code)]
    if not names:
        raise Damaged(code)
    return [allele for name in names if name for allele in _alleles(gene_named(name[1]), name[2], lambda _: ())]


def _alleles(gene: str, text: str, expand: Expand) -> list[str]:
    """The first two fields and the expression suffix, or the first field if there is no more."""
    text = re.sub(r"(?i):XX$", "", text)
    if _CODE.fullmatch(text):
        return _expanded(f"{gene}*{text}", expand)
    # Names without colons were changed in 2010. Those of DPB1, A*92 and B*95 got new digits too.
    if (old := _OLD.fullmatch(text)) and not (gene == "DPB1" and old[1] > "09") and gene + old[1] not in ("A92", "B95"):
        text = f"{old[1]}:{old[2]}{old[3]}"
    if not (match := _FIELDS.fullmatch(text.upper())):
        raise Damaged(text)
    first, later, suffix = match[1], match[2].split(":")[1:], match[3]
    has_long_first_field = gene in ("DPB1", "MICA", "MICB") or gene not in GENES
    # No field is zero, which gives away a time such as 24:02:00.
    if not all(map(int, [first, *later])) or (len(first) > 2 and not has_long_first_field) or (suffix and not later):
        raise Damaged(text)
    if len(first) == 4 and not later:
        raise Damaged(text)
    return [f"{gene}*{first.zfill(2)}" + (f":{later[0]}{suffix}" if later else "")]
