"""Take cells and genes from a count matrix, in memory or on disk, a block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from lecam.errors import InputError

BLOCK_ENTRIES = 20_000_000
"""A block holds at most this many entries, zeros included."""
GLANCE = 200


def blocks(matrix: Any, cells: np.ndarray) -> Iterator[tuple[slice, csr_array]]:
    """The sorted `cells`' rows in pieces, each with the genes that it covers. Storage by column is cut by gene."""
    rows, columns = matrix.shape
    if getattr(matrix, "format", None) == "csc":
        step = max(BLOCK_ENTRIES // rows, 1)
        for start in range(0, columns, step):
            genes = slice(start, min(start + step, columns))
            yield genes, csr_array(matrix[:, genes])[cells]
        return
    step = max(BLOCK_ENTRIES // columns, 1)
    for piece in np.split(cells, np.flatnonzero(np.diff(cells // step)) + 1):
        block = matrix[int(piece[0]) : int(piece[-1]) + 1]
        yield slice(0, columns), csr_array(block if sparse.issparse(block) else _dense(block))[piece - piece[0]]


def take(matrix: Any, cells: np.ndarray, position: np.ndarray, width: int, where: str) -> csr_array:
    """The sorted `cells`' counts, with each gene added into the column at its `position`, or dropped if that is -1."""
    kept = np.flatnonzero(position >= 0).astype(np.int32)
    into = position[kept].astype(np.int32)
    gather = csr_array((np.ones(len(kept), np.float32), (kept, into)), shape=(len(position), width))
    pieces = []
    for genes, block in blocks(matrix, cells):
        if fault := fault_in(block):
            raise InputError(f"{where} does not hold raw counts: it has {fault}.")
        pieces.append(block.astype(np.float32).rint() @ gather[genes])
    if getattr(matrix, "format", None) == "csc":
        entries = [piece.tocoo() for piece in pieces]
        rows, columns, values = (np.concatenate([getattr(e, part) for e in entries]) for part in ("row", "col", "data"))
        pieces = [csr_array((values, (rows, columns)), shape=(len(cells), width))]
    counts = sparse.vstack(pieces, format="csr")
    counts.eliminate_zeros()
    counts.sort_indices()
    return counts


def fault_at_a_glance(matrix: Any) -> str | None:
    """Why the first cells are not raw counts, if they are not."""
    if np.dtype(matrix.dtype).kind not in "fiu":
        return f"values of type {matrix.dtype}"
    block = next(blocks(matrix, np.arange(min(matrix.shape[0], GLANCE))))[1]
    totals = block.sum(axis=1)
    if len(totals) >= 10 and np.allclose(totals, 1e6, rtol=0.01):
        return "a million counts in every cell, as rounded CPM or TPM do"
    return fault_in(block)


def fault_in(block: csr_array) -> str | None:
    """Why these are not raw counts, if they are not."""
    values = block.data
    if not np.isfinite(values).all():
        return "missing or infinite values"
    if values.min(initial=0) < 0:
        return f"negative values such as {values.min():.3g}, as scaled data do"
    if values.dtype.kind == "f" and (broken := np.abs(values - np.rint(values)) > 1e-3).any():
        return f"fractions such as {values[broken][0]:.6g}, as normalised or log values do"
    return None


def _dense(block: Any) -> np.ndarray:
    block = np.asarray(block)
    return block.astype(np.float32) if block.dtype == np.float16 else block  # which SciPy cannot hold
