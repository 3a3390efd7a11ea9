"""What the compiled CPU kernels share: their view of a tensor, and their threads."""

from typing import Any

import numba
import torch
from numpy.typing import NDArray
from torch import Tensor


def has_kernels(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)


def raw(x: Tensor) -> NDArray[Any]:
    """The same memory as an array. NumPy has no bfloat16, so int16 stands for it."""
    return (x.view(torch.int16) if x.dtype == torch.bfloat16 else x.detach()).numpy()


def match_threads() -> int:
    """Give Numba as many threads as PyTorch has, and return the number."""
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(threads)
    if torch.get_num_threads() != wanted:  # Numba's start-up resets the OpenMP pool that they share
        torch.set_num_threads(wanted)
    return threads
