"""Training histories, gathered on a GPU from its own copy of the log."""

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.models.devices import upload

# Longer ones are cheaper to count on the host than to gather.
LONGEST_HISTORY = 512


class ResidentLog(nn.Module):
    poi: Tensor

    def __init__(self, log: Log) -> None:
        super().__init__()
        self.register_buffer("poi", torch.tensor(log.checkins.poi), persistent=False)

    def pooled(self, queries: Queries, history: int, tables: Tensor) -> Tensor:
        """For queries on this log, the sum of the rows of each one's latest check-ins."""
        reach = np.minimum(queries.lengths, history)
        end, wanted = upload(np.stack((queries.spans().end, reach))[..., None], tables.device)
        back = torch.arange(1, reach.max() + 1, device=tables.device)
        # The padding reads other rows, so that no one row collects a long sum of zeros.
        rows = tables.float()[self.poi[end - back]]
        return (rows * (back <= wanted)[..., None]).sum(dim=1)
