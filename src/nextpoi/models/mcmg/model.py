"""MCMG on the model contract."""

from typing import ClassVar

import numpy as np
import torch

from nextpoi.data.arrays import Arrays, Ints
from nextpoi.data.changes import Change
from nextpoi.data.geometry import mean_points
from nextpoi.data.log import Log
from nextpoi.data.queries import Queries
from nextpoi.data.regions import Regions
from nextpoi.models.contract import (
    Between,
    Fit,
    Reason,
    Run,
    SearchSpace,
    Side,
    SideScores,
    Variants,
)
from nextpoi.models.mcmg.network import Channels, MCMGNetwork, MCMGScorer
from nextpoi.models.mcmg.options import MCMGOptions
from nextpoi.models.neural import NeuralModel, log_popularity
from nextpoi.models.shares import by_popularity, shares_of_score

# At the peak of a fit, with the copies that training and validation make.
_BYTES_PER_WEIGHT = 40
_TABLES = ("places", "raw", "log_popularity")


class MCMG(NeuralModel[MCMGScorer]):
    """Attention over the day's places, regions and categories, on a graph of everyone's moves.

    From "A Multi-Channel Next POI Recommendation Framework with Multi-Granularity Check-in
    Signals". Where this departs from the authors' code:

    - A query's group follows from its history alone. Theirs counts the target's region.
    - Epochs are chosen on validation data, which is never trained on.
    - No padding is attended to, and regions are clustered on the sphere.
    - Places are scored against the global encoder's output, as the paper says.
    - A query with no history is scored by popularity.
    """

    learned = "weights, its place vectors, and the set of places that it can recommend"
    options_type = MCMGOptions
    options: MCMGOptions
    search_space: ClassVar[SearchSpace] = {
        **dict.fromkeys(("learning_rate", "weight_decay"), Between(1e-4, 1e-2, log=True)),
        "dim": [60, 90, 120, 150, 180, 210],
        "batch_size": [256, 512, 1024],
        **{key: [1, 2, 3] for key in ("heads", "blocks", "layers")},
        **{key: [0.25, 0.5, 0.75] for key in ("dropout", "graph_dropout")},
    }
    swept = ("dim", "layers")
    variants: ClassVar[Variants] = {
        "ablation": {
            "without global encoder": {"layers": 0},
            "without region channel": {"region_channel": False},
            "without category channel": {"category_channel": False},
            "equal weights": {"channel_weights": "equal"},
            "one set of weights": {"channel_weights": "shared"},
        },
        "fusion": {kind: {"channel_weights": kind} for kind in ("by-group", "shared", "equal")},
    }

    def table_bytes(self, log: Log) -> int:
        return len(log.places) * self.options.dim * _BYTES_PER_WEIGHT

    def build(self, log: Log) -> MCMGNetwork:
        return MCMGNetwork(log, self.options)

    def fit(self, log: Log, run: Run) -> Fit:
        fit = super().fit(log, run)
        channels = self._scorer.channels
        by_group = zip(("same-region", "cross-region"), channels.weights().tolist(), strict=True)
        fit.channel_weights = {g: dict(zip(channels.names, w, strict=True)) for g, w in by_group}
        return fit

    @property
    def sides(self) -> list[Side]:
        return self._scorer.channels.sides

    @torch.no_grad()
    def score_sides(self, queries: Queries) -> dict[Side, SideScores]:
        scorer, places = self._scorer, queries.places
        started = np.flatnonzero(queries.lengths)
        states = scorer.states(queries[started])[0] if len(started) else None
        labels = {
            "region": (scorer.regions.of(places), scorer.regions.names(places)),
            "category": (places.category.codes, list(places.category.vocabulary)),
        }
        popularity, found = scorer.log_popularity.exp().cpu().numpy(), {}
        for channel, side in enumerate(self.sides, 1):
            table, (of_place, names) = scorer.channels.tables[side], labels[side]
            usual = np.bincount(of_place[: len(popularity)] + 1, popularity, len(table) + 1)[
                1 : len(table) + 1
            ]
            chances = np.tile(usual.astype(np.float32), (len(queries), 1))
            if states is not None:
                chances[started] = (states[channel] @ table.T).softmax(dim=1).cpu().numpy()
            found[side] = SideScores(chances, of_place, names[: len(table)])
        return found

    @torch.no_grad()
    def explain(self, query: Queries, pois: Ints) -> list[list[Reason]]:
        scorer = self._scorer
        if not query.lengths[0]:
            return by_popularity(pois)
        states, weights = scorer.states(query)
        parts = ((states * weights)[:, 0] @ scorer.targets.T).cpu().numpy()
        return shares_of_score([f"{name} channel" for name in scorer.channels.names], parts, pois)

    def update(self, change: Change) -> None:
        scorer, before, after = self._scorer, change.before.places, change.after.places
        scorer.log_popularity.copy_(log_popularity(change.after)[: len(scorer.places)])
        gone = np.flatnonzero(change.after.poi_counts()[: len(scorer.places)] == 0)
        scorer.places[gone] = scorer.targets[gone] = 0
        # A centre could be the position of a forgotten home, or give it away beside the others.
        region = scorer.regions.of(before, slice(len(scorer.places)))
        centres = mean_points(after.points[: len(region)], region, len(scorer.regions))
        is_stale = np.isin(np.arange(len(centres)), region[gone])[:, None]
        scorer.regions = Regions(
            np.where(is_stale, centres, scorer.regions.centres), scorer.regions.given
        )

    def state(self) -> Arrays:
        return super().state() | self._scorer.regions.state()

    def blank_scorer(self, state: Arrays) -> MCMGScorer:
        regions, categories = Regions.restored(state), state.get("channels.tables.category", ())
        tables = {name: torch.empty(state[name].shape) for name in _TABLES}
        channels = Channels(self.options, len(regions), len(categories))
        return MCMGScorer(tables, channels, regions, self.options)
