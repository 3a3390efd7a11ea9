"""Dropout whose mask is a hash. On a CPU, PyTorch spends longer on its own than on a product."""

from typing import Any

import numpy as np
import torch
from numpy import uint32
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from nextpoi.data.kernels import kernel
from nextpoi.models.layers.cpu import has_kernels, raw


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if not (training and rate and has_kernels(x)):
        return F.dropout(x, rate, training)
    mask, seed = x.new_empty(x.shape), int(torch.randint(1 << 32, ()))
    kept = raw(x.new_full((1,), 1 / (1 - rate)))[0]
    _fill_mask(raw(mask).ravel(), kept, uint32(rate * (1 << 32)), uint32(seed))
    return x * mask


@kernel()
def _fill_mask(mask: NDArray[Any], kept: Any, threshold: np.uint32, seed: np.uint32) -> None:
    """The mixing is MurmurHash3's last step. Each cast keeps Numba from widening to 64 bits."""
    dropped = kept - kept
    for index in range(len(mask)):
        bits = uint32(uint32(index) * uint32(0x9E3779B1) + seed)
        bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
        bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
        mask[index] = kept if bits >= threshold else dropped
