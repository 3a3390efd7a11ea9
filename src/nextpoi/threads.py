"""Spreading work that releases the GIL over the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Past this, they mostly wait for the GIL.
_MOST_THREADS = 8


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """As `map`, with a few items in hand at a time, in NUMBA_NUM_THREADS threads by default."""
    if threads is None:
        from numba import config  # slow to import, and reading a log does not need it

        threads = config.NUMBA_NUM_THREADS
    items = iter(items)
    first = list(islice(items, min(threads, _MOST_THREADS)))
    threads, items = len(first), chain(first, items)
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
