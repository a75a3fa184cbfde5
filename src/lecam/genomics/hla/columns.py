"""Find what a table's columns hold, by their names and their cells."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from lecam.data import names
from lecam.data.files import read_table
from lecam.genomics.hla.alleles import BLANKS, GENES, MISSING, NAMED, gene_named

PEOPLE = (
    r"(sample|subject|person|individual|donor|patient|recipient|participant|specimen)(id|name|no|number)?|i?id|name"
)
POPULATIONS = r"(super)?pop(ulation)?(code|name)?|region|ancestry|ethnicity|ethnicgroup|race"
_GENES = "|".join(sorted(GENES, key=len, reverse=True))
_LOCUS_COLUMN = re.compile(rf"(?:HLA[-_. ]?)?({_GENES})\*?(?:[-_. (]*(?:ALLELE|A)?[-_. (#]*[12]\)?|[-_. ]+[AB])?")


class Sheet:
    """A table whose cells are all left as text, since alleles look like numbers and times."""

    def __init__(self, source: Any) -> None:
        self.table = read_table(source, as_text=True)
        self.name, self.columns = self.table.name, list(self.table.frame.columns)
        self.rows = self.table.row_numbers
        self._text: dict[str, np.ndarray] = {}

    def __getitem__(self, column: str) -> np.ndarray:
        """A column's stripped text; an empty cell is ""."""
        if column not in self._text:
            codes, values = pd.factorize(self.table.verbatim(column))
            self._text[column] = np.array([*map(names.text, values.tolist()), ""], dtype=object)[codes]
        return self._text[column]

    def numbers(self, columns: list[str]) -> pd.DataFrame:
        """Some columns as numbers. The table is typed again, since the whole of it settles the decimal mark."""
        return self.table.retyped([name for name in self.columns if name not in columns]).frame[columns]

    def named(self, pattern: str) -> list[str]:
        """The columns whose names match, apart from case and punctuation."""
        return [name for name in self.columns if re.fullmatch(pattern, re.sub(r"[\W_]", "", name).lower())]

    def filled(self, column: str) -> list[str]:
        """The first few hundred cells that say something."""
        return [cell for cell in pd.unique(self[column])[:300] if cell.upper() not in BLANKS | MISSING]

    def share(self, column: str, pattern: str) -> float:
        """The share of those cells in which the pattern occurs."""
        return float(np.mean([bool(re.search(pattern, cell)) for cell in self.filled(column)] or [False]))

    def gene(self, column: str) -> str | None:
        """The gene that a column is named after, or else the one that its cells name."""
        if match := _LOCUS_COLUMN.fullmatch(column.upper()):
            return GENES[match[1]]
        cells = self.filled(column)
        found = Counter(gene_named(match[1]) for cell in cells if (match := NAMED.match(cell)))
        if found and found.most_common(1)[0][1] > 0.8 * len(cells) and self.share(column, "[~^]") < 0.5:
            return found.most_common(1)[0][0]
        return None

    def of_alleles(self) -> list[str]:
        """The columns in which most cells name a gene and an allele."""
        return [name for name in self.columns if self.share(name, r"[A-Za-z]\w*\*\d") > 0.5]
