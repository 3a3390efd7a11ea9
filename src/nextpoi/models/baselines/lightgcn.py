"""LightGCN."""

from typing import ClassVar

import torch
from pydantic import Field
from scipy.sparse import block_array
from torch import Tensor

from nextpoi.data.log import Log
from nextpoi.models.baselines.bpr_mf import BPRMF, BPRMFNetwork, BPRMFOptions
from nextpoi.models.baselines.shared.graphs import normalised
from nextpoi.models.baselines.shared.model import BaselineModel
from nextpoi.models.baselines.shared.network import Sizes
from nextpoi.models.baselines.shared.options import L2, Dim
from nextpoi.models.baselines.shared.sampling import visit_counts
from nextpoi.models.contract import SearchSpace
from nextpoi.models.layers.rows import Table
from nextpoi.models.layers.sparse import FixedProduct


class LightGCNOptions(BPRMFOptions):
    dim: Dim = 64
    l2: L2 = 1e-4
    layers: int = Field(default=3, ge=0, le=16)
    """Propagations over the graph of users and places; 0 gives BPR-MF."""


class LightGCNNetwork(BPRMFNetwork):
    def __init__(self, sizes: Sizes, options: LightGCNOptions) -> None:
        super().__init__(sizes, options)
        self.served_users = Table(sizes.users, options.dim, "users", trained=False)
        self.served_places = Table(sizes.pois, options.dim, "places", trained=False)

    def prepare(self, log: Log) -> None:
        super().prepare(log)
        visited = visit_counts(log).sign()
        self.propagate = FixedProduct(
            normalised(block_array([[None, visited], [visited.T, None]], format="csr"))
        )

    def propagated(self) -> tuple[Tensor, Tensor]:
        x = total = torch.cat((self.users.weight, self.places.weight))
        for _ in range(self.options.layers):
            x = self.propagate(x)
            total = total + x
        users, places = (total / (self.options.layers + 1)).split(list(self.sizes[:2]))
        return users, places

    def settle(self) -> None:
        self.served_users.weight, self.served_places.weight = self.propagated()

    def vectors(self) -> tuple[Tensor, Tensor]:
        if self.training:
            return self.propagated()
        return self.served_users.weight, self.served_places.weight


class LightGCN(BaselineModel):
    """BPR-MF on vectors that are averaged over the graph of who visited what.

    He, Deng, Wang, Li, Zhang and Wang, SIGIR 2020. Departures are those of BPR-MF. The authors'
    code hides visited places when ranking, which would make every revisit a miss.
    """

    options_type, network_type = LightGCNOptions, LightGCNNetwork
    search_space: ClassVar[SearchSpace] = {**BPRMF.search_space, "layers": [1, 2, 3, 4]}
