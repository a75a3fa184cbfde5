"""Run the main job's independent parts side by side."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from lecam.data.problem import Problem

Answer = TypeVar("Answer")
NARROW = 200
"""Up to this many columns the matrix products are too small to gain from threads of their own."""


@contextmanager
def second_thread(problem: Problem) -> Iterator[Executor | None]:
    """Give a thread to work ahead on, and keep each library to one meanwhile; None for a wide table."""
    if len(problem.schema.names) > NARROW:
        yield None
        return
    pool, threads = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)), torch.get_num_threads()
    try:
        with threadpool_limits(1, "blas"):
            torch.set_num_threads(1)
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def ahead(spare: Executor | None, work: Callable[[], Answer]) -> Callable[[], Answer]:
    """What gives the work's answer. It is started now if there is a spare thread, and else done when asked for."""
    return spare.submit(work).result if spare else work
