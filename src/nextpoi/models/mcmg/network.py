"""From a day's check-ins, through three channels, to scores and the loss."""

from copy import deepcopy
from itertools import compress

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Ints, starts_of
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.data.regions import Regions
from nextpoi.models.contract import SIDES
from nextpoi.models.devices import mixed_precision, upload
from nextpoi.models.layers.lookup import sum_rows
from nextpoi.models.layers.rows import indices
from nextpoi.models.mcmg.block import Block
from nextpoi.models.mcmg.days import Days, days_of
from nextpoi.models.mcmg.graph import GlobalEncoder
from nextpoi.models.mcmg.options import MCMGOptions
from nextpoi.models.neural import Network, log_popularity

# For each channel, the fields of `Days` that it reads. Each has a table of the same name.
INPUTS = {
    "location": ("poi", "hour", "km"),
    "region": ("region", "hour", "region_km"),
    "category": ("category", "hour"),
}


def _mapped(table: Tensor, weight: Tensor) -> Tensor:
    if len(table) > 64:
        return F.linear(table, weight).to(weight.dtype)
    with torch.autocast(table.device.type, enabled=False):  # too small to repay the casts
        return F.linear(table.to(weight.dtype), weight)


class Channels(nn.Module):
    """All that follows the global encoder. A channel with no labels to learn is left out."""

    def __init__(self, options: MCMGOptions, regions: int, categories: int) -> None:
        super().__init__()
        dim, kms = options.dim, options.farthest_km + 1
        is_on = options.region_channel and regions, options.category_channel and categories
        self.sides = list(compress(SIDES, is_on))
        self.names, self.depth = ["location", *self.sides], options.blocks
        rows = {"hour": 24, "km": kms, "region": regions, "region_km": kms, "category": categories}
        used = {key: rows[key] for name in self.names for key in INPUTS[name] if key in rows}
        self.tables = nn.ParameterDict(
            {key: torch.empty(size, dim) for key, size in used.items()}
            | {"position": torch.empty(options.longest_day, dim)}
        )
        self.maps = nn.ParameterDict(
            {f"{name}_{key}": torch.empty(dim, dim) for name in self.names for key in INPUTS[name]}
        )
        self.stacks = nn.ModuleList(
            nn.ModuleList(Block(dim, options.heads, options.dropout) for _ in range(self.depth))
            for _ in range(1 if options.shared_blocks else len(self.names))
        )
        groups = 2 if options.channel_weights == "by-group" else 1
        self.weight_logits = nn.Parameter(
            torch.zeros(groups, len(self.names)), options.channel_weights != "equal"
        )

    def weights(self) -> Tensor:
        """Same-region and cross-region queries, by channels."""
        return self.weight_logits.softmax(dim=1).expand(2, -1)

    def forward(self, days: Days, places: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's last state and its weight: channels by queries by d, and by 1."""
        x, together = self._inputs(days, places), len(self.names) // len(self.stacks)
        starts = starts_of(np.tile(np.diff(days.starts), together))
        states = []
        for stack, part in zip(self.stacks, x.chunk(len(self.stacks)), strict=True):
            for depth, block in enumerate(stack.children(), 1):
                part = block(part.to(x.dtype), starts, only_last=depth == self.depth)
            states.append(part)
        group = upload(days.crosses, x.device)
        same, cross = self.weights()[:, :, None, None]
        weights = torch.where(group[:, None], cross, same)
        return torch.cat(states).view(len(self.names), len(group), -1), weights

    def _inputs(self, days: Days, places: Tensor) -> Tensor:
        """Maps act on the tables, and a check-in sums their rows. The unknown adds nothing."""
        known = np.unique(days.poi[days.poi < len(places)])
        # Every new shape leaves a compiled product in PyTorch's cache, so shapes are rounded up.
        rows = np.append(known, np.arange(-len(known) % 128) % len(places))
        own = {"poi": places.index_select(0, indices(rows, places))}
        codes = days._asdict() | {
            "poi": np.where(days.poi < len(places), known.searchsorted(days.poi), -1)
        }
        mapped, first = [self.tables["position"]], len(self.tables["position"])
        columns = np.full((len(self.names), len(days.poi), 4), -1)
        columns[:, :, 0] = days.position
        for channel, name in enumerate(self.names):
            for slot, key in enumerate(INPUTS[name], 1):
                table = own[key] if key in own else self.tables[key]
                mapped.append(_mapped(table, self.maps[f"{name}_{key}"]))
                is_known = (codes[key] >= 0) & (codes[key] < len(table))
                columns[channel, :, slot] = np.where(is_known, first + codes[key], -1)
                first += len(table)
        return sum_rows(torch.cat(mapped), columns.reshape(-1, 4))


class MCMGScorer(nn.Module):
    """`places` is the global encoder's output. `raw` is kept only to be scored against."""

    places: Tensor
    raw: Tensor
    log_popularity: Tensor

    def __init__(
        self, tables: dict[str, Tensor], channels: Channels, regions: Regions, options: MCMGOptions
    ) -> None:
        super().__init__()
        for name, table in tables.items():
            self.register_buffer(name, table)
        self.channels, self.regions, self.options = channels, regions, options

    @property
    def targets(self) -> Tensor:
        return self.places if self.options.score_against == "encoded" else self.raw

    def states(self, queries: Queries) -> tuple[Tensor, Tensor]:
        """For queries that have a history."""
        return self.channels(days_of(queries, self.regions, self.options), self.places)

    def forward(self, queries: Queries) -> Tensor:
        scores = self.log_popularity.repeat(len(queries), 1)
        if len(started := np.flatnonzero(queries.lengths)):
            states, weights = self.states(queries[started])
            scores[started] = (states * weights).sum(dim=0) @ self.targets.T
        return scores


class MCMGNetwork(Network[MCMGScorer]):
    log_popularity: Tensor

    def __init__(self, log: Log, options: MCMGOptions) -> None:
        super().__init__()
        self.options, self.regions = options, Regions.of_log(log, options.regions)
        self.embeddings = nn.Parameter(torch.empty(len(log.places), options.dim))
        self.encoder = GlobalEncoder(log, options.dim, options.layers, options.graph_dropout)
        self.channels = Channels(options, len(self.regions), len(log.places.category.vocabulary))
        for name, parameter in self.named_parameters():
            if not name.endswith("weight_logits"):
                nn.init.uniform_(parameter, -(options.dim**-0.5), options.dim**-0.5)
        self.labels = {"region": self.regions.of(log.places), "category": log.places.category.codes}
        self.register_buffer("log_popularity", log_popularity(log), persistent=False)
        for side, lacks in {"region": "coordinates or regions", "category": "categories"}.items():
            if getattr(options, f"{side}_channel") and side not in self.channels.sides:
                self.notes.append(
                    f"The log has no {lacks}, so MCMG runs without its {side} channel."
                )

    def _tables(self) -> tuple[Tensor, Tensor]:
        places = self.encoder(self.embeddings)
        return places, places if self.options.score_against == "encoded" else self.embeddings

    def scorer(self) -> MCMGScorer:
        places, targets = self._tables()
        raw = targets[: 0 if self.options.score_against == "encoded" else None]
        tables = {"places": places, "raw": raw, "log_popularity": self.log_popularity}
        copies = {name: table.clone() for name, table in tables.items()}
        return MCMGScorer(copies, deepcopy(self.channels), self.regions, self.options)

    def loss(self, queries: Queries, targets: Ints, dtype: torch.dtype) -> Tensor:
        device, channels = self.embeddings.device, self.channels
        with mixed_precision(device, dtype):
            places, table = self._tables()
            days = days_of(queries, self.regions, self.options, self.labels["region"])
            states, weights = channels(days, places)
            sides = [
                F.cross_entropy(
                    F.linear(state, channels.tables[side]),
                    indices(self.labels[side][targets], state),
                    ignore_index=-1,
                    reduction="sum",
                )
                for side, state in zip(channels.sides, states.unbind()[1:], strict=True)
            ]
        fused = (states * weights.to(states.dtype)).sum(dim=0)
        return self.softmax(fused, table, targets, dtype) + sum(sides) / len(targets)
