"""A table model's answers for rows of any number, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lecam.api.storage import Contents
from lecam.data.interpreting import Reading
from lecam.data.limits import answered_rows
from lecam.data.problem import skipped_rows
from lecam.data.reservoir import random_keys
from lecam.data.stream import Stream
from lecam.data.table import Table

CHECKED_ROWS = 2000


@dataclass
class Answers:
    """Yields what `finish` makes of each chunk and its scores, and then counts the `rows` and has its `notes`.

    After the last chunk, rows that are grossly unlike the fitted target are refused; unless they are that target,
    in which case `fitted` says how its sample was read.
    """

    contents: Contents
    stream: Stream
    domain: str
    finish: Callable[[Table, np.ndarray], Any]
    fitted: Reading | None = None
    rows: int = 0
    gaps: int = 0

    def __iter__(self) -> Iterator[Any]:
        predictor = self.contents.predictor
        keys, x = np.zeros(0, np.uint64), np.zeros((0, len(predictor.schema.names)))
        work = partial(_answer, self.contents, self.domain, self.finish)
        reading = replace(self.contents.reading(), marks=self.fitted.marks) if self.fitted else self.contents.reading()
        for answer, rows, gaps, own_keys, own_x in self.stream.map(
            work, reading, answered_rows(predictor.outcome.count)
        ):
            self.rows, self.gaps = self.rows + rows, self.gaps + gaps
            keys, x = _lowest(np.concatenate([keys, own_keys]), np.concatenate([x, own_x]))
            yield answer
        if not self.fitted:
            predictor.check_rows(x, self.domain)

    @property
    def notes(self) -> list[str]:
        """What a reader of the answers should know."""
        return [finding.message for finding in skipped_rows(self.stream.head.name, self.gaps)]


def _answer(contents: Contents, domain: str, finish: Callable[[Table, np.ndarray], Any], table: Table) -> tuple:
    x = contents.predictor.encode(table.frame, table.name, domain)
    answer = finish(table, contents.predictor.scores(x, domain))
    return answer, len(x), table.cells.gaps, *_lowest(random_keys(table.frame.index, 0), x)


def _lowest(keys: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A uniform sample that does not depend on where the chunks are cut."""
    kept = np.argsort(keys)[:CHECKED_ROWS]
    return keys[kept], x[kept]
