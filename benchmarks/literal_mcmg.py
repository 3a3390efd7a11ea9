"""MCMG written straight from the paper, as an oracle and a baseline for speed.

It is float32, pads each batch to its longest day, holds the graph dense, and attends from every
position. Its parameters have the fast network's names, so weights can be copied across. Days are
cut and measured once, before training, so that a step only gathers and pads them.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from nextpoi.data.clock import DAY, HOUR
from nextpoi.data.geometry import EARTH_RADIUS_KM


def _km_from_previous(points, cap):
    sines = np.linalg.norm(np.cross(points, np.roll(points, 1, axis=0)), axis=1)
    cosines = (points * np.roll(points, 1, axis=0)).sum(axis=1)
    return np.minimum(np.ceil(EARTH_RADIUS_KM * np.arctan2(sines, cosines)), cap).astype(np.int64)


class Block(nn.Module):
    def __init__(self, options):
        super().__init__()
        self.heads, self.dropout = options.heads, nn.Dropout(options.dropout)
        for name in ("query", "key", "value", "output", "first", "second"):
            setattr(self, name, nn.Linear(options.dim, options.dim, name not in ("key", "value")))

    def forward(self, x, real):
        q, k, v = (
            m(x).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for m in (self.query, self.key, self.value)
        )
        scores = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~real[:, None, None], -torch.inf)
        x = self.output((scores.softmax(dim=-1) @ v).transpose(1, 2).flatten(2))
        return x + self.dropout(self.second(F.relu(self.dropout(self.first(x)))))


class LiteralMCMG(nn.Module):
    """For a log whose places all have a position."""

    def __init__(self, log, options, regions):
        super().__init__()
        self.options, dim, poi = options, options.dim, log.checkins.poi.astype(np.int64)
        day = log.checkins.local_time // DAY
        self.day_start = np.zeros(len(log), np.int64)
        graph = torch.zeros(len(log.places), len(log.places))
        for row in range(1, len(log)):
            same_day = log.user[row] == log.user[row - 1] and day[row] == day[row - 1]
            self.day_start[row] = self.day_start[row - 1] if same_day else row
            if same_day:
                graph[poi[row], poi[row - 1]] = 1
        graph += torch.eye(len(graph))
        self.register_buffer("graph", graph / graph.sum(dim=1, keepdim=True), persistent=False)

        region = regions.of(log.places).astype(np.int64)[poi]
        self.columns = {
            "poi": poi,
            "region": region,
            "category": log.places.category.codes.astype(np.int64)[poi],
            "hour": log.checkins.local_time // HOUR % 24,
            "km": _km_from_previous(log.places.points[poi], options.farthest_km),
            "region_km": _km_from_previous(regions.centres[region], options.farthest_km),
        }
        self.inputs = {"location": ["poi", "hour", "km"]}
        rows = {"hour": 24, "km": options.farthest_km + 1, "position": options.longest_day}
        if options.region_channel:
            self.inputs["region"] = ["region", "hour", "region_km"]
            rows |= {"region": len(regions), "region_km": options.farthest_km + 1}
        if options.category_channel and log.places.has_categories:
            self.inputs["category"] = ["category", "hour"]
            rows["category"] = len(log.places.category.vocabulary)

        self.embeddings = nn.Parameter(torch.empty(len(graph), dim))
        self.encoder, self.channels = nn.Module(), nn.Module()
        self.encoder.layers = nn.ModuleList(nn.Linear(dim, dim) for _ in range(options.layers))
        self.channels.tables = nn.ParameterDict({k: torch.empty(n, dim) for k, n in rows.items()})
        self.channels.maps = nn.ParameterDict(
            {f"{c}_{k}": torch.empty(dim, dim) for c, keys in self.inputs.items() for k in keys}
        )
        self.channels.stacks = nn.ModuleList(
            nn.ModuleList(Block(options) for _ in range(options.blocks))
            for _ in range(1 if options.shared_blocks else len(self.inputs))
        )
        groups = 2 if options.channel_weights == "by-group" else 1
        self.channels.weight_logits = nn.Parameter(torch.zeros(groups, len(self.inputs)))

    def padded_days(self, rows):
        """The day so far before each of these rows."""
        first = np.maximum(self.day_start[rows - 1], rows - self.options.longest_day)
        steps = first[:, None] + np.arange((rows - first).max())
        real = steps < rows[:, None]
        days = {k: v[np.minimum(steps, rows[:, None] - 1)] for k, v in self.columns.items()}
        days["km"][:, 0] = days["region_km"][:, 0] = 0
        device = self.graph.device
        return {k: torch.tensor(v, device=device) for k, v in (days | {"real": real}).items()}

    def forward(self, rows):
        """The scores of places, and of regions and categories where those channels are on."""
        options, channels, days = self.options, self.channels, self.padded_days(rows)
        encoded = self.embeddings
        for layer in self.encoder.layers:
            encoded = F.relu(layer(self.graph @ encoded))
            encoded = F.dropout(encoded, options.graph_dropout, self.training)
        tables, states = {"poi": encoded, **channels.tables}, {}
        for number, (channel, keys) in enumerate(self.inputs.items()):
            x = tables["position"][: days["real"].shape[1]]
            for key in keys:
                x = x + F.embedding(days[key], tables[key]) @ channels.maps[f"{channel}_{key}"].T
            for block in channels.stacks[number % len(channels.stacks)]:
                x = block(x, days["real"])
            states[channel] = x[torch.arange(len(rows)), days["real"].sum(dim=1) - 1]
        crosses = (days["region"] != days["region"][:, :1]).any(dim=1).long()
        weights = channels.weight_logits.softmax(dim=1)[crosses % len(channels.weight_logits)]
        if options.channel_weights == "equal":
            weights = torch.full_like(weights, 1 / len(states))
        fused = sum(weights[:, [i]] * state for i, state in enumerate(states.values()))
        against = encoded if options.score_against == "encoded" else self.embeddings
        sides = {side: states[side] @ tables[side].T for side in list(states)[1:]}
        return {"poi": fused @ against.T, **sides}

    def loss(self, rows):
        return sum(
            F.cross_entropy(scores, torch.tensor(self.columns[key][rows], device=scores.device))
            for key, scores in self(rows).items()
        )
