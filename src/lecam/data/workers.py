"""Work on a table's parts in order, a few at a time: on threads, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any

from threadpoolctl import threadpool_limits

from lecam.data.cells import Cells
from lecam.errors import InputError, needs

THREADS = min(os.cpu_count() or 1, 4)
"""Each holds a chunk or two, so more would cost memory; a local Dask cluster uses more cores."""
PATIENCE = 20


@contextmanager
def connected(scheduler: Any, source: Any) -> Iterator[Any]:
    """A Dask client for an address or a client; for a Dask frame, by default the current one; and else None."""
    if scheduler is None and not hasattr(source, "to_delayed"):
        yield None
        return
    with needs("dask"):
        import dask
        from distributed import Client, default_client
    if scheduler is None and dask.config.get("scheduler", None) != "dask.distributed":
        yield None
        return
    with ExitStack() as stack:
        try:
            client = scheduler or default_client()
            if not isinstance(client, Client):
                client = stack.enter_context(Client(scheduler, timeout=PATIENCE / 4, set_as_default=False))
            client.wait_for_workers(1, timeout=PATIENCE)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"No Dask scheduler with a worker answers at {scheduler!r} ({error}).") from error
        yield client


def computed(part: Any, client: Any = None) -> Iterable[Cells]:
    """A part's chunks, in this process."""
    return part.compute(scheduler=client or "sync") if hasattr(part, "compute") else part


def work_through(task: Callable[[Cells], Any], parts: Iterable[Any], client: Any) -> Iterator[Any]:
    """What the task makes of each chunk, in order."""
    if client is not None:
        yield from _on_cluster(task, parts, client)
        return
    chunks = chain.from_iterable(map(computed, parts))
    with ThreadPoolExecutor(THREADS) as pool, threadpool_limits(1, "blas"):
        yield from _in_order((pool.submit(task, chunk) for chunk in chunks), THREADS)


def _on_cluster(task: Callable[[Cells], Any], parts: Iterable[Any], client: Any) -> Iterator[Any]:
    """Every job carries or names its own rows, so the scheduler can run it again if its worker is lost."""
    import dask
    from distributed import KilledWorker

    def submit(part: Any) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            if hasattr(part, "compute"):
                return client.compute(dask.delayed(partial(_on_worker, task))(part))
            return client.submit(partial(_on_worker, task, part), pure=False)

    try:
        for answers in _in_order(map(submit, parts), 2 * sum(client.nthreads().values())):
            yield from answers
    except (KilledWorker, CancelledError, ModuleNotFoundError) as error:
        raise InputError(
            f"The Dask cluster could not do the work ({error}). Its workers need this version of lecam, and memory."
        ) from error


def _on_worker(task: Callable[[Cells], Any], part: Iterable[Cells]) -> list[Any]:
    return [task(chunk) for chunk in part]


def _in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
