"""AnnData objects and .h5ad files. A file's matrix stays on disk, and is read a block at a time."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lecam.data.findings import listing
from lecam.errors import InputError, needs
from lecam.genomics.cells import matrices

with needs("genomics"):
    import anndata
    import h5py
    from anndata.io import read_elem, sparse_dataset, write_elem

_COUNT_LAYER = re.compile(r"count|raw|umi", re.IGNORECASE)


@dataclass(frozen=True)
class CellData:
    """Cells with their raw counts. `place` is where those were found: "X", "raw" or a layer's name."""

    name: str
    obs: pd.DataFrame
    var: pd.DataFrame
    place: str
    matrix: Any

    @property
    def where(self) -> str:
        """The counts' place, in words."""
        return f"{_spelt(self.place)} of {self.name}"

    def take(self, cells: np.ndarray, position: np.ndarray, width: int) -> sparse.csr_array:
        """See `matrices.take`."""
        with _reading(self.name):
            return matrices.take(self.matrix, cells, position, width, self.where)


@contextmanager
def open_cells(data: Any, role: str = "data", layer: str | None = None) -> Iterator[CellData]:
    """Open a path or an AnnData, and find its raw counts: in `layer` if it has that, and else wherever they are."""
    if isinstance(data, anndata.AnnData):
        yield _with_counts(f"the {role}", data.obs, _places_in_memory(data), layer)
        return
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"The {role} must be an AnnData or the path of an .h5ad file, not a {type(data).__name__}.")
    if not (path := Path(data)).is_file():
        raise InputError(f"{path} {'is a folder; give an .h5ad file' if path.is_dir() else 'does not exist'}.")
    with _reading(path.name):
        file = h5py.File(path, "r")
    with file:
        with _reading(path.name):
            if _is_current(file):
                obs, places = read_elem(file["obs"]), _places_on_disk(file)
            else:
                obs, places = (old := anndata.read_h5ad(path)).obs, _places_in_memory(old)
            cells = _with_counts(path.name, obs, places, layer)
        yield cells


def write_cells(cells: Any, path: Path) -> None:
    """Write an AnnData without changing it, as `write_h5ad` would."""
    with h5py.File(path, "w") as file, anndata.settings.override(allow_write_nullable_strings=True):
        write_elem(file, "/", cells.to_memory() if cells.isbacked else cells)


def write_annotated(data: Any, path: Path, names: pd.Index, additions: Mapping[str, Any]) -> None:
    """Copy cells to a file, and add elements such as "obs/type". A file's matrices are copied as bytes."""
    if not isinstance(data, anndata.AnnData):
        with _reading(Path(data).name), h5py.File(data, "r") as file:
            data = data if _is_current(file) else anndata.read_h5ad(data)
    if isinstance(data, anndata.AnnData):
        write_cells(data, path)
    else:
        shutil.copyfile(data, path)
    with h5py.File(path, "r+") as file:
        obs = file["obs"]
        if list(read_elem(obs[obs.attrs["_index"]])) != list(names):
            raise InputError("The target's cells have changed since they were labelled, so no copy can be written.")
        for key, value in additions.items():
            parent, name = key.split("/")
            if parent not in file:
                write_elem(file, parent, {})
            write_elem(file[parent], name, value)
        added = [key.removeprefix("obs/") for key in additions if key.startswith("obs/")]
        obs.attrs["column-order"] = list(dict.fromkeys([*obs.attrs["column-order"], *added]))


def _is_current(file: h5py.File) -> bool:
    """Files from before anndata 0.8 are laid out otherwise, and are read whole."""
    return file.attrs.get("encoding-type") == "anndata"


def _places_in_memory(data: anndata.AnnData) -> dict[str, tuple[Any, pd.DataFrame]]:
    places = {name: (matrix, data.var) for name, matrix in {**data.layers, "X": data.X}.items() if name is not None}
    return places | ({} if data.raw is None else {"raw": (data.raw.X, data.raw.var)})


def _places_on_disk(file: h5py.File) -> dict[str, tuple[Any, pd.DataFrame]]:
    def lazily(element: Any) -> Any:
        return sparse_dataset(element) if isinstance(element, h5py.Group) else element

    var = read_elem(file["var"])
    places = {name: (lazily(element), var) for name, element in {**file.get("layers", {}), "X": file.get("X")}.items()}
    return places | ({"raw": (lazily(file["raw/X"]), read_elem(file["raw/var"]))} if "raw/X" in file else {})


def _with_counts(name: str, obs: pd.DataFrame, places: dict[str, Any], layer: str | None) -> CellData:
    places = {place: pair for place, pair in places.items() if getattr(pair[0], "shape", None)}
    if not places or not len(obs) or not all(len(var) for _, var in places.values()):
        raise InputError(f"There are no {'counts' if len(obs) else 'cells'} in {name}.")
    usual = dict.fromkeys(["counts", "X", "raw", *filter(_COUNT_LAYER.search, places)])
    faults = {}
    for place in [layer] if layer in places else [place for place in usual if place in places]:
        matrix, var = places[place]
        if not (fault := matrices.fault_at_a_glance(matrix)):
            return CellData(name, obs, var, place, matrix)
        faults[place] = f"{_spelt(place)} has {fault}"
    others = [place for place in places if place not in faults]
    advice = f" If they are in {listing(others)}, say so with --layer." if others else ""
    raise InputError(
        f"No raw counts were found in {name}: {'; '.join(faults.values()) or 'it has no .X'}. The kernel thins whole "
        f"counts, so normalised values cannot be used; keep the counts in layers['counts'].{advice}"
    )


def _spelt(place: str) -> str:
    return {"X": ".X", "raw": ".raw.X"}.get(place, f"layers[{place!r}]")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # h5py and anndata raise many kinds
        raise InputError(f"{name} cannot be read: it is damaged, locked or not an .h5ad file ({error}).") from error
