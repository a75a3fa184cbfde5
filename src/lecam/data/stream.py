"""A table of any size, seen a chunk at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from lecam.data.cells import Cells
from lecam.data.interpreting import Conventions
from lecam.data.parts import parts_of
from lecam.data.reservoir import Drawn, Reservoir
from lecam.data.table import AsText, Table, clean_names, renamed
from lecam.data.workers import computed, connected, work_through

Answer = TypeVar("Answer")


class Stream:
    """Rows from anything that `read_table` takes. `head` is the first chunk, and `is_whole` says that it is the only.

    With a `scheduler`, a Dask address or client, the chunks are worked on there. No answer depends on where.
    """

    def __init__(self, source: Any, as_text: AsText = (), scheduler: Any = None) -> None:
        self.source, self.as_text, self.scheduler = source, as_text, scheduler
        self.conventions: Conventions | None = None
        with connected(scheduler, source) as client:
            self._started = list(islice(parts := parts_of(source, client), 2))
            first = list(islice(computed(self._started[0], client), 2))
        self._rest: Iterator[Any] | None = parts
        self._names = clean_names(first[0])
        self.head = renamed(first[0], self._names)
        self.is_whole = len(self._started) == len(first) == 1

    @property
    def header(self) -> list[str]:
        """The columns' names."""
        return list(self._names.values())

    def map(self, function: Callable[[Table], Answer], most_rows: int | None = None) -> Iterator[Answer]:
        """What the function makes of each chunk, in order. All are read with one decimal mark and order of dates."""
        if self.conventions is None and not self.is_whole:
            self.conventions = Table.of(self.head, self.as_text).conventions
        return chain.from_iterable(self._map(partial(_typed, function, self.as_text, self.conventions, most_rows)))

    def sample(self, most: int, seed: int, keep_rare: str | None = None, having: str | None = None) -> Drawn:
        """Up to `most` rows, drawn uniformly, in their order. Which ones depends on their places and the seed alone.

        A few rows of every value of the column `keep_rare` come too. Rows without a cell in the column `having`
        come only if there is room to spare.
        """
        if self.is_whole and len(self.head.frame) <= most:
            return Drawn(self.head, len(self.head.frame))
        reservoir = Reservoir(most, seed, keep_rare, having)
        for offer in self._map(reservoir.sieve):
            reservoir.take(offer)
        return reservoir.drawn()

    def _map(self, task: Callable[[Cells], Any]) -> Iterator[Any]:
        if self.is_whole and self.scheduler is None:
            yield task(self.head)
            return
        with connected(self.scheduler, self.source) as client:
            parts = parts_of(self.source, client) if self._rest is None else chain(self._started, self._rest)
            self._started, self._rest = [], None
            yield from work_through(partial(_named, task, self._names), parts, client)


def _named(task: Callable[[Cells], Any], names: dict[int, str], cells: Cells) -> Any:
    return task(renamed(cells, names))


def _typed(
    function: Callable[[Table], Any], as_text: AsText, conventions: Conventions | None, most: int | None, cells: Cells
) -> list[Any]:
    return [function(piece) for piece in Table.of(cells, as_text, conventions).pieces(most)]
