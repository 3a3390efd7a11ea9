"""Sharing one job among the processes that `torchrun` starts. Outside `joined`, there is one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from nextpoi.errors import DataError, NextPoiError

Value = TypeVar("Value")

_rank, _size = 0, 1


@contextmanager
def joined() -> Iterator[None]:
    """Under `torchrun`, every process makes the same calls within this, and gets the same results.

    Only the first shows progress and writes files.
    """
    global _rank, _size
    if "TORCHELASTIC_RUN_ID" not in os.environ or _size > 1:
        yield
        return
    import torch

    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
    # NCCL refuses two processes on one GPU.
    has_gpu_each = gpus >= int(os.environ["LOCAL_WORLD_SIZE"])
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if has_gpu_each else "gloo")
    _rank, _size = torch.distributed.get_rank(), torch.distributed.get_world_size()
    try:
        yield
    finally:
        _rank, _size = 0, 1
        torch.distributed.destroy_process_group()


def size() -> int:
    return _size


def is_first() -> bool:
    return _rank == 0


def share_of(length: int) -> slice:
    return slice(length * _rank // _size, length * (_rank + 1) // _size)


def from_all(own: Value) -> list[Value]:
    """In the order of their shares."""
    found = [own] * _size
    if _size > 1:
        from torch import distributed

        distributed.all_gather_object(found, own)
    return found


def from_each(work: Callable[[], Value]) -> list[Value]:
    """What `work` gives in every process. A mistake in one is raised in all, to stay in step."""
    own: Value | NextPoiError
    try:
        own = work()
    except NextPoiError as error:
        own = error
    results = []
    for found in from_all(own):
        if isinstance(found, NextPoiError):
            raise found
        results.append(found)
    return results


def check_same(digest: Callable[[], str]) -> None:
    if _size > 1 and len(set(from_all(digest()))) > 1:
        raise DataError(
            "The processes read different check-ins. Give each the same file, made with nextpoi "
            "convert if the source is a pipe or a live store."
        )


def from_first(make: Callable[[], Value]) -> Value:
    """For what could differ between machines, such as a clock or a disk."""
    return from_all([make()] if is_first() else [])[0][0]
