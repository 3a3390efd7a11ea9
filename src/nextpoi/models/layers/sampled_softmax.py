"""Cross-entropy over a sample of a catalogue that is too large to score whole at every step."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nextpoi.data.arrays import Ints, blocks
from nextpoi.models.layers.rows import cross_entropy, like, take

_QUERIES_PER_SAMPLE = 1024


class SampledSoftmax:
    """Called as `cross_entropy` is. A block of queries shares its targets and `size` more draws.

    Each logit is lowered by the log of its place's chance of being in the sample. The scores that
    are learned are then those of the whole softmax (Bengio and Senécal, 2008).
    """

    def __init__(self, targeted: Ints, size: int) -> None:
        self.size, self._as_target = size, targeted / targeted.sum()
        # Popular places hold most of a softmax's mass, and the others must be pushed down too.
        weights = (targeted + 1.0) ** 0.75
        self._as_draw = weights / weights.sum()
        self._reached = np.cumsum(self._as_draw)[:-1]

    def __call__(self, x: Tensor, table: Tensor, targets: Ints, dtype: torch.dtype) -> Tensor:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        wanted = [targets[rows] for rows in blocks(len(targets), _QUERIES_PER_SAMPLE)]
        samples = [
            np.union1d(own, self._reached.searchsorted(rng.random(self.size))) for own in wanted
        ]
        # One gather, since each would fill a whole table with its gradient.
        tables = take(table, np.concatenate(samples)).split([*map(len, samples)])
        queries, total = F.pad(x, (0, 1), value=1).split(_QUERIES_PER_SAMPLE), x.new_zeros(())
        for asking, rows, sample, own in zip(queries, tables, samples, wanted, strict=True):
            missed = (1 - self._as_target[sample]) ** (len(own) - 1)
            missed *= (1 - self._as_draw[sample]) ** self.size
            rows = torch.cat((rows, like(-np.log1p(-missed)[:, None], rows)), dim=1)
            total = total + len(own) * cross_entropy(asking, rows, sample.searchsorted(own), dtype)
        return total / len(targets)
