"""A linear layer for a varying number of rows, which can train in bfloat16."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Every new shape leaves a compiled product in PyTorch's cache, so shapes are rounded up.
_ROUNDED_TO = 512


class Dense(nn.Linear):
    """Takes and gives float32. The trainer sets `training_dtype`."""

    training_dtype = torch.float32

    def forward(self, x: Tensor) -> Tensor:
        dtype = self.training_dtype
        if not self.training or dtype == x.dtype or len(x) < 2 * _ROUNDED_TO:
            return super().forward(x)
        padded = F.pad(x.to(dtype), (0, 0, 0, -len(x) % _ROUNDED_TO))
        bias = None if self.bias is None else self.bias.to(dtype)
        return F.linear(padded, self.weight.to(dtype), bias)[: len(x)].to(x.dtype)
