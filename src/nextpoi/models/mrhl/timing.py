"""Two extensions that the paper leaves as future work. Both start out as its plain sum."""

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi.data.arrays import changes
from nextpoi.data.clock import HOUR, hour_of
from nextpoi.data.queries import Queries
from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.rows import like, take
from nextpoi.models.mrhl.options import MRHLOptions
from nextpoi.models.windows import Windows, request_times

_AGES = 14  # doublings of an hour, which come to about a year


class TimedPooling(nn.Module):
    def __init__(self, options: MRHLOptions, width: int) -> None:
        super().__init__()
        self.options = options
        self.by_age = nn.Parameter(torch.zeros(_AGES * options.time_encoding, width))
        self.by_hours = nn.Parameter(torch.zeros(24 * 24 * options.time_attention))
        self.wanted = nn.Parameter(torch.zeros(24 * options.time_attention, width))

    def forward(self, queries: Queries, tables: Tensor) -> Tensor:
        tables = tables.to(self.by_age.dtype)
        steps = Windows(queries, np.minimum(queries.lengths, self.options.history), shared=False)
        known = np.flatnonzero(steps.poi < len(tables))
        query = steps.window[known]
        visits = Pairs(query.searchsorted(np.arange(len(queries) + 1)), steps.poi[known])
        weights = tables.new_ones(len(known))
        if self.options.time_attention and len(known):
            now, started = np.zeros(len(queries), np.int64), np.flatnonzero(queries.lengths)
            now[started] = hour_of(request_times(queries[started])[1])
            logits = take(self.by_hours, 24 * now[query] + hour_of(steps.local_time[known]))
            logits = logits + visits.dots(take(self.wanted, now), tables)
            weights = visits.softmax(logits) * like(visits.lengths[query], tables)
        if not self.options.time_encoding:
            return visits.sums(weights, tables)
        # Added to a sum, an encoding would not tell which place it came with, so it scales instead.
        hours = (steps.time[steps.last[query]] - steps.time[known]) / HOUR
        age = np.minimum(np.log2(1 + hours), _AGES - 1).astype(np.int64)
        opens = np.flatnonzero(changes(query, age))
        sums = Pairs(np.append(opens, len(known)), visits.columns).sums(weights, tables)
        groups = Pairs(opens.searchsorted(visits.starts), np.arange(len(opens)))
        return groups.sums(tables.new_ones(len(opens)), sums * (1 + take(self.by_age, age[opens])))
