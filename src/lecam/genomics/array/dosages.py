"""Hold a window's dosages on disk, person by person, and write them variant by variant."""

import tempfile

import numpy as np

from lecam.genomics.array.imputer import Imputer
from lecam.genomics.array.sites import HAPLOID, MISSING
from lecam.genomics.array.writing import DOSAGE_CELLS, LEVELS, Writer, chunks


class Dosages:
    """Each cell is an index into `DOSAGE_CELLS`."""

    def __init__(self, imputer: Imputer) -> None:
        self.imputer, self.window = imputer, imputer.window
        self.store = tempfile.TemporaryFile()  # noqa: SIM115  # closed by `write`
        self.batches: list[int] = []

    def add(self, levels: np.ndarray, calls: np.ndarray) -> None:
        """Keep a batch's dosages in hundredths, (people, variants), with its calls in place of those imputed."""
        layout, cells = self.imputer.layout, np.ascontiguousarray(levels.T, np.uint16)
        kept = layout.in_core & ~self.imputer.unreliable
        rows, called = layout.typed[kept] - self.window.core.start, calls[kept]
        cells[rows] = np.where(called == MISSING, cells[rows], called % HAPLOID * (LEVELS // 2))
        typed, core = self.window.positions[layout.typed], self.window.positions[self.window.core]
        for person in np.flatnonzero((calls & HAPLOID).any(axis=0)):  # the nearest call gives the ploidy
            present = calls[:, person] != MISSING
            cells[np.interp(core, typed[present], calls[present, person] // HAPLOID) > 0.5, person] += LEVELS + 1
        self.store.write(cells.data)
        self.batches.append(cells.shape[1])

    def write(self, writer: Writer, r2: np.ndarray) -> None:
        """Write the window's records."""
        window, imputer = self.window, self.imputer
        sites, minor = window.sites[window.core], window.counts / window.haplotypes
        in_reference = np.where(window.minor_is_ref, 1 - minor, minor)
        kinds = np.where(imputer.imputed, "IMP", "TYPED").astype(object)
        kinds[imputer.layout.on_array(imputer.unreliable)] = "IMP;UNRELIABLE"
        with self.store:
            for rows in chunks(len(sites), sum(self.batches)):
                cells = self._read(rows.start, len(sites[rows]))
                haploid = cells > LEVELS
                copies = np.where(haploid, (cells - (LEVELS + 1)) / 2, cells) if haploid.any() else cells
                frequency = copies.sum(axis=1) / (LEVELS // 2) / (2 * cells.shape[1] - haploid.sum(axis=1))
                figures = zip(
                    frequency.tolist(), in_reference[rows].tolist(), r2[rows].tolist(), kinds[rows], strict=True
                )
                notes = (f"AF={af:.4g};RAF={raf:.4g};R2={fit:.3f};{kind}\tGT:DS" for af, raf, fit, kind in figures)
                writer.records(window.chromosome, sites[rows], notes, DOSAGE_CELLS.take(cells))

    def _read(self, first: int, rows: int) -> np.ndarray:
        parts, start = [], 0
        for people in self.batches:
            self.store.seek(2 * (start + first * people))
            parts.append(np.frombuffer(self.store.read(2 * rows * people), np.uint16).reshape(rows, people))
            start += people * len(self.window.counts)
        return np.hstack(parts)
