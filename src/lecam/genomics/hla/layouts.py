"""The layouts of a table of typings: columns for each locus, GL strings, two haplotypes, or a row for each locus."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lecam.data.findings import listing
from lecam.errors import InputError
from lecam.genomics.hla.alleles import DRB345, gene_named, locus_of
from lecam.genomics.hla.columns import Sheet
from lecam.genomics.hla.gl import Block, Parser, blocks_of
from lecam.genomics.hla.groups import fingerprints, number


@dataclass(frozen=True, eq=False)
class Part:
    """Some columns' share of the typings: for each row, a position among lists of blocks."""

    columns: list[str]
    codes: np.ndarray
    blocks: list[list[Block]]


def wide_parts(sheet: Sheet, parser: Parser) -> list[Part]:
    """A row for each person."""
    spelled = sheet.of_alleles()
    genes = {name: gene for name in sheet.columns if (gene := sheet.gene(name))}
    haplotypes = [name for name in spelled if sheet.share(name, "[+^|]") < 0.5 < sheet.share(name, "~")]
    strings = [name for name in sheet.named("(hla)?(gl(string)?|genotype|typing)|hla") if name in spelled]
    strings = strings or [name for name in spelled if name not in genes]
    if len(haplotypes) == 2:
        codes, cells = _distinct(sheet, haplotypes)
        return [Part(haplotypes, codes, [[parser.block("+".join(pair))] for pair in cells])]
    if len(haplotypes) == 1 and not sheet.share(haplotypes[0], r"\+") and not genes:
        raise InputError(
            f"{sheet.name} has one haplotype on each row. A person needs two, and a table of frequencies needs a "
            f"column named frequency or count. Its columns are {listing(sheet.columns, 12)}."
        )
    if strings and not set(genes) - set(strings):
        if len(strings) > 1:
            raise InputError(f"{sheet.name} has several columns of GL strings, {listing(strings)}; keep one.")
        codes, cells = _distinct(sheet, strings)
        texts = [blocks_of(text) for (text,) in cells]
        blocks = {text: parser.block(text) for text in {text for each in texts for text in each}}
        return [Part(strings, codes, [[blocks[text] for text in each] for each in texts])]
    if not genes:
        raise InputError(
            f"{sheet.name} has no typings. Name two columns for each locus, such as A_1 and A_2, or give a column "
            f"of GL strings. Its columns are {listing(sheet.columns, 12)}."
        )
    by_locus = defaultdict(list)
    for name, gene in genes.items():
        by_locus[locus_of(gene)].append(name)
    parts = []
    for locus, columns in by_locus.items():
        if len(columns) > 2 and locus != DRB345:
            raise InputError(f"{sheet.name} has {len(columns)} columns for the locus {locus}: {listing(columns)}.")
        codes, cells = _distinct(sheet, columns)
        own = [genes[name] for name in columns]
        if len(columns) == 1:
            _check_single(sheet, columns[0])
        parts.append(Part(columns, codes, [[_locus(parser, list(zip(row, own, strict=True)))] for row in cells]))
    return parts


def _locus(parser: Parser, cells: list[tuple[str, str | None]]) -> Block:
    """A locus from its cells. One cell alone holds both copies."""
    if len(cells) > 1:
        return parser.cells(cells)
    text, gene = cells[0]
    return parser.block(
        text if "+" in text else re.sub(r"\s*[,;]\s*(?=\D|\d{1,4}\b)|(?<=\d)\s+(?=\w)", "+", text), gene
    )


def _check_single(sheet: Sheet, column: str) -> None:
    if sheet.share(column, r"^[^/+,;\s]+ ?/ ?[^/+,;\s]+$") > 0.5:
        raise InputError(
            f"In {sheet.name}, the column {column!r} has cells such as {sheet.filled(column)[0]!r}. A slash means "
            "'either', so put + between the two copies, or give each a column."
        )


def long_part(sheet: Sheet, parser: Parser, locus_column: str) -> Part:
    """A row for each person and locus."""
    columns = sheet.named(r"(allele|type|typing|genotype|gl|glstring|call)s?[12ab]?") or sheet.of_alleles()
    if len(columns) not in (1, 2):
        raise InputError(f"{sheet.name} has a column {locus_column!r}, so it needs columns allele_1 and allele_2.")
    if len(columns) == 1:
        _check_single(sheet, columns[0])
    codes, cells = _distinct(sheet, [locus_column, *columns])
    genes = [gene_named(re.sub("(?i)^HLA[-_ ]?", "", row[0])) or None for row in cells]
    blocks = [[_locus(parser, [(text, gene) for text in row[1:]])] for row, gene in zip(cells, genes, strict=True)]
    return Part(columns, codes, blocks)


def gathered(sheet: Sheet, part: Part, person: np.ndarray, samples: np.ndarray) -> Part:
    """The rows of a long table, by person."""
    blocks: list[list[Block]] = [[] for _ in samples]
    for row, (owner, code) in enumerate(zip(person, part.codes, strict=True)):
        (block,) = part.blocks[code]
        if any(set(block.loci) & set(other.loci) for other in blocks[owner]):
            raise InputError(
                f"{sheet.name}, row {sheet.rows[row]}: {samples[owner]!r} has a second row for {block.loci[0]}. Put "
                "both copies on one row; DRB3, DRB4 and DRB5 share one, named DRB345."
            )
        blocks[owner].append(block)
    return Part(part.columns, np.arange(len(samples)), blocks)


def _distinct(sheet: Sheet, columns: list[str]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    codes, example = number(fingerprints(*(pd.factorize(sheet[name])[0] for name in columns)))
    return codes, list(zip(*(sheet[name][example] for name in columns), strict=True))
