"""Read an array's list of sites, a genetic map, or a list of people."""

import gzip
import io
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from lecam.data.files import read_table
from lecam.data.findings import listing
from lecam.errors import InputError
from lecam.genomics.array.sites import Assay, Chromosome, Site, chromosome_key, counterpart
from lecam.genomics.array.vcf import Vcf, check_sites, existing, trimmed

_HEADINGS = {
    "chromosome": r"chr|chrom|chromosome|contig",
    "position": r"pos|position|positionbp|bp|mapinfo|physicalposition",
    "ref": r"ref|refallele|a2|allele2|alleleb",
    "alt": r"alt|altallele|a1|allele1|allelea",
    "cm": r"cm|mapcm|geneticmapcm|geneticposition|poscm",
}
_SITE_COLUMNS = {
    2: ["chromosome", "position"],
    3: ["chromosome", "position", "name"],
    4: ["chromosome", "position", "ref", "alt"],
    5: ["chromosome", "position", "name", "ref", "alt"],
    6: ["chromosome", "name", "cm", "position", "alt", "ref"],
}
_LAST = 2**40  # no chromosome is longer
_PLINK_MAP = ["chromosome", "name", "cm", "position"]


def read_array(path: Path) -> Assay:
    """Read an array: a VCF with or without calls, PLINK's .bim, or a table of chromosomes and positions."""
    if re.search(r"\.(vcf|bcf)(\.b?gz)?$", path.name.lower()):
        array = Vcf(path).assay()
    elif path.suffix.lower() == ".bed":
        raise InputError(
            f"{path.name} is a BED file. Give a VCF, a .bim, or a table with CHROM and POS counted from 1."
        )
    else:
        layouts = {4: _PLINK_MAP} if path.suffix.lower() == ".map" else _SITE_COLUMNS
        table = _table(path, layouts, "chromosome", "position")
        check_sites(len(table), path.name)
        array = Assay(path.name, _chromosomes(table))
    if not len(array):
        raise InputError(f"{path.name} lists no sites.")
    return array


def read_people(path: Path) -> list[str]:
    """Read sample names, one to a line, perhaps as a spreadsheet saves a column."""
    return [name for line in _text(path).splitlines() if (name := line.strip(' \t,;"'))]


@dataclass(frozen=True)
class GeneticMap:
    """Centimorgans at positions, by chromosome. A file that names no chromosome has the one key ""."""

    name: str
    points: dict[str, tuple[np.ndarray, np.ndarray]]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read PLINK's format, or one with a header, as HapMap, Eagle, IMPUTE and SHAPEIT write."""
        table, points = _table(path, {4: _PLINK_MAP}, "position", "cm"), {}
        table["key"] = table["chromosome"].map(chromosome_key) if "chromosome" in table else ""
        for key, rows in table.sort_values(["position", "cm"]).groupby("key"):
            positions, cm = rows["position"].to_numpy(float), rows["cm"].to_numpy(float)
            if (np.diff(cm) < 0).any() or cm[-1] == cm[0]:
                raise InputError(f"The centimorgans in {path.name} do not rise with the position, as a map's must.")
            points[str(key)] = positions, cm
        return cls(path.name, points)

    def centimorgans(self, chromosome: str, positions: np.ndarray) -> np.ndarray:
        """Interpolate, with one centimorgan to the megabase beyond the map's ends."""
        if "" in self.points:  # it belongs to the first chromosome asked for, and to no other
            self.points[chromosome_key(chromosome)] = self.points.pop("")
        if not (keys := counterpart(chromosome_key(chromosome), self.points)):
            raise InputError(
                f"{self.name} has no chromosome {chromosome}, only {listing(self.points)}. "
                "Give a map of every chromosome, or none."
            )
        known, cm = self.points[keys[0]]
        return np.interp(positions, known, cm) + (positions - np.clip(positions, known[0], known[-1])) / 1e6


def _text(path: Path) -> str:
    data = existing(path).read_bytes()
    try:
        data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is damaged: {error}") from error
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "" if data else ""


def _table(path: Path, layouts: dict[int, list[str]], *needed: str) -> pd.DataFrame:
    """A table's known columns: by heading or, if it has none, by their number."""
    table = None if path.suffix.lower() in (".xlsx", ".parquet", ".pq") else _programs_table(path, layouts)
    if table is None:
        sheet = read_table(path, as_text=True)
        words = [name for name in sheet.frame if _role(name) not in {*needed} - {"chromosome"}]
        table = sheet.retyped(words).frame.rename(columns=_role)
    table = table.loc[:, ~table.columns.duplicated()].dropna(how="all")
    if absent := [name for name in needed if name not in table]:
        raise InputError(
            f"{path.name} has no column for the {absent[0]}; its columns are {listing(table.columns)}. "
            f"Name them {' and '.join(needed)}."
        )
    for name in dict.fromkeys([*needed, *{"chromosome"} & {*table}]):
        values = table[name] if name == "chromosome" else pd.to_numeric(table[name], errors="coerce")
        if (bad := values.isna() | (name == "position" and (values % 1 != 0) | (values.abs() > _LAST))).any():
            cell = "nothing" if pd.isna(table[name][row := bad.idxmax()]) else repr(str(table[name][row]))
            raise InputError(f"Row {row + 1} of {path.name} has {cell} for the {name}.")
        table[name] = values.astype(str).astype("category").map(_plain).astype(str) if name == "chromosome" else values
    return table


def _programs_table(path: Path, layouts: dict[int, list[str]]) -> pd.DataFrame | None:
    """A table as the field's programs write it: headless, spaced, commented or with its own suffix. Else None."""
    lines = _text(path).splitlines()
    rows = [line for line in lines if line.strip() and not line.startswith(("##", "# "))]
    first = rows[0].strip() if rows else ""
    separator = next((mark for mark in "\t;," if mark in first), r"\s+")
    cells = re.split(separator, first)
    has_header = any(_role(cell) == "position" for row in rows[:10] for cell in re.split("[\t;,]", row))
    headless = (
        not has_header and len(cells) in layouts and re.match(r'[\s"]*\d', cells[layouts[len(cells)].index("position")])
    )
    spaced = separator == r"\s+" and "position" in map(_role, cells)
    if not (headless or spaced or (rows and lines[0].startswith(("##", "# "))) or _has_own_suffix(path)):
        return None
    try:
        table = pd.read_csv(io.StringIO("\n".join(rows)), sep=separator, header=None if headless else 0, dtype=str)
    except ValueError as error:
        raise InputError(f"{path.name} cannot be read as a table: {error}") from error
    if headless and table.shape[1] != len(cells):
        raise InputError(f"{path.name} has empty or quoted cells that leave its columns unclear; add a header.")
    return table.set_axis(layouts[len(cells)] if headless else map(_role, table.columns), axis="columns")


def _has_own_suffix(path: Path) -> bool:
    return not re.search(r"\.((csv|tsv|txt)(\.gz)?|xlsx|parquet|pq)$", path.name.lower())


def _plain(chromosome: str) -> str:
    """Undo a spreadsheet's 20.0."""
    return f"{float(chromosome):g}" if re.fullmatch(r"\d+\.\d+([eE]\+?\d+)?", chromosome) else chromosome


def _role(heading: str) -> str:
    letters = re.sub(r"[\W_]", "", str(heading)).lower()
    return next((role for role, pattern in _HEADINGS.items() if re.fullmatch(pattern, letters)), heading)


def _chromosomes(table: pd.DataFrame) -> dict[str, Chromosome]:
    table = table.reindex(columns=["chromosome", "position", "ref", "alt"]).astype(object)
    for name in ("ref", "alt"):
        table[name] = [cell.strip() if isinstance(cell, str) and cell not in "0.-" else "" for cell in table[name]]
    found = {}
    for key, rows in table.groupby(table["chromosome"].map(chromosome_key), sort=False):
        sites = [
            Site(int(position), ".", *trimmed(ref, alt))
            for _, position, ref, alts in rows.itertuples(index=False)
            for alt in alts.split(",")
        ]
        found[str(key)] = Chromosome.of(rows["chromosome"].iloc[0], sites, [0] * len(sites))
    return found
