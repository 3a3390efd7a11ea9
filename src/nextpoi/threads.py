"""Spreading work that releases the GIL over the cores."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from numba import config

Item = TypeVar("Item")
Result = TypeVar("Result")

# Past this, they mostly wait for the GIL.
_MOST_THREADS = 8


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """As `map`, with only a few results waiting at a time. NUMBA_NUM_THREADS limits the threads."""
    threads = min(config.NUMBA_NUM_THREADS, _MOST_THREADS, len(items))
    if threads < 2:
        yield from map(work, items)
        return
    from threadpoolctl import threadpool_limits  # a single request should not pay to import it

    waiting: deque[Future[Result]] = deque()
    # BLAS's own threads would fight these for the cores.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
