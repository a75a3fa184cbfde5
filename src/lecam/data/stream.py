"""A table of any size, seen a chunk at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from lecam.data.cells import Cells
from lecam.data.interpreting import Reading, blank_spellings
from lecam.data.parts import parts_of
from lecam.data.reservoir import Drawn, Reservoir, Sieve
from lecam.data.table import Table, clean_names, renamed
from lecam.data.workers import computed, connected, work_through

Answer = TypeVar("Answer")


class Stream:
    """Rows from anything that `read_table` takes. `head` is the first chunk, and `is_whole` says that it is the only.

    With a `scheduler`, a Dask address or client, the chunks are worked on there. No answer depends on where.
    """

    def __init__(self, source: Any, scheduler: Any = None) -> None:
        self.source, self.scheduler = source, scheduler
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

    def map(
        self, function: Callable[[Table], Answer], reading: Reading, most_rows: int | None = None
    ) -> Iterator[Answer]:
        """What the function makes of each chunk, in order. What the first proves about the cells holds for all."""
        reading = reading if self.is_whole else Table.of(self.head, reading).reading
        return chain.from_iterable(self._map(partial(_typed, function, reading, most_rows)))

    def sample(
        self, most: int, seed: int, label: str | None = None, reading: Reading | None = None, keep_rare: bool = False
    ) -> Drawn:
        """Up to `most` rows, drawn uniformly, in their order. Which ones depends on their places and the seed alone.

        Rows without a `label`, by that `reading`, come only if there is room to spare. With `keep_rare`, a few rows
        of every label come too.
        """
        if self.is_whole and len(self.head.frame) <= most:
            return Drawn(self.head, len(self.head.frame))
        blanks = frozenset() if label is None else blank_spellings(self.head, label, reading or Reading())
        reservoir = Reservoir(most, Sieve(seed, label, keep_rare and label is not None, blanks))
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


def _typed(function: Callable[[Table], Any], reading: Reading, most: int | None, cells: Cells) -> list[Any]:
    return [function(piece) for piece in Table.of(cells, reading).pieces(most)]
