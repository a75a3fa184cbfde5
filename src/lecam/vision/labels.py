"""Images' labels: the source's classes, and target labels as people write them."""

import unicodedata

import numpy as np
import pandas as pd

from lecam.data.files import Table
from lecam.data.findings import listing
from lecam.data.names import find, require, text
from lecam.data.outcome import MOST_CLASSES, Outcome
from lecam.data.schema import as_numbers
from lecam.errors import InputError
from lecam.vision.images import Images, Survey

_NO_LABEL = ("", "-1", "unlabelled", "unlabeled", "unknown", "unsorted")


def classes_of(source: Images | Survey) -> tuple[Outcome, np.ndarray]:
    """The source's classes, and each image's code among them, or -1 if it has none."""
    if source.labels is None or (known := source.labels.dropna().rename("label")).empty:
        raise InputError(
            f"The images in {source.name} have no labels. Put each class in a subfolder of its own, or give an array "
            "named labels in the npz file, or (images, labels) in Python."
        )
    folders = {tuple(file.split("/")[:-1][:2]) for file in source.files or ()} - {()}
    inner = [parts[1] for parts in folders if len(parts) == 2]
    if len(inner) == len(folders) > 0 and len(set(inner)) * known.nunique() == len(inner) and len(set(inner)) > 1:
        raise InputError(
            f"Each folder in {source.name} ({listing(known.unique(), 3)}) has the same subfolders "
            f"({listing(sorted(set(inner)), 3)}), so it is unclear which are the classes. Give the folder whose "
            "subfolders are the classes."
        )
    if known.nunique() < 2:
        raise InputError(f"Every image in {source.name} has the class {known.iloc[0]!r}, so there is nothing to learn.")
    if known.nunique() > MOST_CLASSES:
        raise InputError(
            f"The images in {source.name} have {known.nunique():,} classes, and at most {MOST_CLASSES:,} are allowed."
        )
    outcome = Outcome.infer(known, known, "classification")
    return outcome, np.nan_to_num(outcome.encode(source.labels, source.name), nan=-1).astype(int)


def target_codes(outcome: Outcome, labels: pd.Series, where: str) -> np.ndarray:
    """Class codes; -1 for a class that the source lacks, and NaN where the label says that there is none."""
    spelt = labels.astype(object).map(text, na_action="ignore")
    classes = list(map(text, outcome.classes or ()))
    spelt = spelt.where(spelt.isin(classes), spelt.map(_composed, na_action="ignore"))
    is_class = spelt.isin(classes)
    numbers = pd.to_numeric(spelt, errors="coerce").dropna().map(text)  # a spreadsheet may have made 1.0 of 1
    spelt = spelt.where(is_class, numbers.reindex(spelt.index).astype(object).combine_first(spelt))
    return outcome.encode(spelt.where(is_class | ~spelt.astype(str).str.lower().isin(_NO_LABEL)), where)


def listed_images(table: Table, rows: np.ndarray, files: list[str] | None, count: int) -> np.ndarray:
    """Which of the target's `count` images these rows of a table name: by `file`, or else by `target_row`."""
    if files and (column := find("file", list(table.frame))):
        # A name as it is spelt comes first; one that fits several files once it is tidied fits none.
        tidied = pd.Series(range(count), map(_tidied, files))
        places = tidied[~tidied.index.duplicated(keep=False)].to_dict() | {name: k for k, name in enumerate(files)}
        names = table.verbatim(column).iloc[rows].map(str)
        found = np.array([places.get(name, places.get(_tidied(name), -1)) for name in names])
    else:
        column = require("target_row", list(table.frame), table.name)
        found = pd.Index(np.arange(count) + 1.0).get_indexer(as_numbers(table.frame[column], table.name)[rows])
    if (found < 0).any():
        name = table.frame[column].iloc[row := rows[found < 0][0]]
        fault = f"has a label but no {column}" if pd.isna(name) else f"has the {column} {name}, which the target lacks"
        raise InputError(f"Row {row + 1} of {table.name} {fault}.")
    return found


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _tidied(file: str) -> str:
    return _composed(file).strip().replace("\\", "/").removeprefix("./")
