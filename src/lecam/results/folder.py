"""The result folder, which appears whole or not at all."""

import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lecam.data.drafts import draft_of
from lecam.data.kinds import PARQUET_SUFFIXES
from lecam.errors import InputError
from lecam.results.record import FORMAT, Record

RECORD, REPORT, PREDICTIONS, TO_LABEL = "result.json", "report.html", "predictions.csv", "to_label.csv"
MODEL, ESTIMATORS = "model.safetensors", "estimators.skops"
CELLS, WATCH, CHECKSUMS = "target.h5ad", "monitor.safetensors", "checksums.json"
FILES = (RECORD, REPORT, PREDICTIONS, TO_LABEL, MODEL, ESTIMATORS, CELLS, WATCH, CHECKSUMS)


def paths_among(inputs: Iterable[Any]) -> list[Path]:
    """Those of the inputs that are files."""
    paths = [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]
    return [path.resolve() for path in paths if path.exists()]


def check_destination(folder: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace anything but a result, and a result only when told to."""
    if not folder.exists():
        parent = next(parent for parent in folder.absolute().parents if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"The result cannot be saved in {parent}, which is not a folder that you can write to.")
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; the result needs a folder of its own.")
    if not (names := {path.name for path in folder.iterdir()} - {".DS_Store"}):
        return
    if not {RECORD, MODEL} <= names:
        raise InputError(
            f"{folder} exists and is not a lecam result, so it will not be replaced. Choose another folder."
        )
    if inside := [path.name for path in inputs if path.is_relative_to(folder.resolve())]:
        raise InputError(f"{folder} holds the input {inside[0]}, so it will not be replaced. Choose another folder.")
    if not overwrite:
        raise InputError(f"{folder} already holds a result. Choose another folder, or replace it with --overwrite.")
    if others := sorted(names - set(FILES)):
        raise InputError(
            f"{folder} also holds {others[0]}, which replacing it would lose. Move that, or choose another folder."
        )


def check_output_file(path: Path, inputs: Collection[Path]) -> None:
    """Refuse to write over an input, or over a part of a result."""
    if path.exists() and any(path.samefile(other) for other in inputs):
        raise InputError(f"{path} is an input, so it will not be replaced.")
    if path.suffix.lower() in PARQUET_SUFFIXES and any(path.resolve().is_relative_to(other) for other in inputs):
        raise InputError(f"{path} would become a part of the input folder; write it elsewhere.")
    if path.name in FILES and (path.parent / MODEL).exists():
        raise InputError(f"{path} is part of a result, so it will not be replaced.")


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Give an empty folder that takes the place of `folder` once the block has finished."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".lecam-") as scratch:
        draft, old = Path(scratch, "new"), Path(scratch, "old")
        draft.mkdir()
        yield draft
        try:
            if folder.exists():
                folder.rename(old)
            draft.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)


def write_record(folder: Path, record: Record, report: str) -> None:
    """Write the report and the record, each whole or not at all, and leave the folder's other files alone."""
    with draft_of(folder / REPORT) as page, draft_of(folder / RECORD) as data:
        page.write_text(report, encoding="utf-8")
        data.write_text(json.dumps(record.to_dict(), indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_checksums(folder: Path, record: Record) -> None:
    """Note what the models and the record are, so that damage, or a file from another run, shows."""
    names = [RECORD, *(name for name in (MODEL, WATCH, ESTIMATORS) if (folder / name).exists())]
    checksums = {name: _checksum(folder, name, record) for name in names}
    (folder / CHECKSUMS).write_text(json.dumps(checksums, indent=2) + "\n")


def _verify(folder: Path, record: Record) -> None:
    with reading(folder, CHECKSUMS):
        checksums = dict(json.loads((folder / CHECKSUMS).read_bytes())) if (folder / CHECKSUMS).exists() else {}
    for name in filter(checksums.__contains__, FILES):
        with reading(folder, name):
            if _checksum(folder, name, record) != checksums[name]:
                raise InputError(f"The result in {folder} is damaged: {name} is not the one that was saved with it.")


def _checksum(folder: Path, name: str, record: Record) -> str:
    """A file's SHA-256. For the record, that of what certifying leaves alone."""
    if name == RECORD:
        risk = record.evidence.label_free
        fixed = [record.strategy, record.source_risk, record.settings.budget, risk and risk.upper, record.simulator]
        return hashlib.sha256(json.dumps(fixed).encode()).hexdigest()
    with (folder / name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def saved_tables(folder: Path) -> dict[str, Any]:
    """Where a result's predictions and its list to label lie."""
    return {name: folder.resolve() / name for name in (PREDICTIONS, TO_LABEL)}


def read_record(folder: Path) -> Record:
    """Read a folder's record, and verify its checksums if it has any."""
    if not (folder / RECORD).is_file():
        cause = f"has no {RECORD}" if folder.is_dir() else "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} is not a lecam result: it {cause}.")
    with reading(folder, RECORD):
        data = json.loads((folder / RECORD).read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{folder} has format {data['format']}, from a newer lecam; upgrade to open it.")
        record = Record.from_dict(data)
        json.dumps(record.to_dict(), allow_nan=False)  # which takes every part through the gate
    _verify(folder, record)
    return record


@contextmanager
def reading(folder: Path, name: str) -> Iterator[None]:
    """Report any failure to read a part of a result as damage to that part."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The result in {folder} is damaged: {name} cannot be read ({error!r}).") from error
