"""MRHL written straight from the equations: the oracle for tests, and the baseline for speed.

Float32, COO `torch.sparse.mm` under autograd, and histories gathered as batch x history x d.
It shares no arithmetic with the package. Its parameters have the same names, so weights carry over.
"""

from itertools import combinations, pairwise

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional as F


def frequency_incidence(log):
    ones = np.ones(len(log))
    shape = len(log.places), len(log.users)
    return sparse.coo_array((ones, (log.checkins.poi, log.user)), shape=shape).tocsr()


def time_decay_incidence(log):
    shape = len(log.places), len(log.places)
    parts = []
    for start, end in pairwise(log.starts):
        poi, seconds = log.checkins.poi[start:end], log.checkins.time[start:end] / 1e6
        i, j = np.triu_indices(end - start, 1)
        weights = 1 / (1 + np.log(1 + (seconds[j] - seconds[i]) / 3600))
        parts.append(sparse.coo_array((weights, (poi[i], poi[j])), shape=shape))
        parts[-1].sum_duplicates()
    weights, *ends = (
        np.concatenate(a) for a in zip(*((p.data, *p.coords) for p in parts), strict=True)
    )
    return sparse.coo_array((weights, ends), shape=shape).tocsr()


def proximity_incidence(log, radius_km):
    lat, lon = np.radians(log.places.lat), np.radians(log.places.lon)
    rows = []
    for a, b in zip(lat, lon, strict=True):
        haversine = (
            np.sin((lat - a) / 2) ** 2 + np.cos(a) * np.cos(lat) * np.sin((lon - b) / 2) ** 2
        )
        km = 2 * 6371.0088 * np.arcsin(np.sqrt(haversine))
        rows.append(sparse.csr_array(np.where(km <= radius_km, np.exp(-(km**2)), 0)[None]))
    return sparse.vstack(rows)


def divided_by_degree(matrix):
    degree = matrix.sum(axis=1)
    inverse = np.divide(1, degree, out=np.zeros_like(degree), where=degree > 0)
    scaled = (sparse.diags_array(inverse) @ matrix).tocoo()
    return torch.sparse_coo_tensor(
        np.array(scaled.coords),
        scaled.data,
        scaled.shape,
        dtype=torch.float32,
        check_invariants=True,
    ).coalesce()


def gather_histories(log, rows, length):
    """The POIs before each row, and a mask that is 0 on the padding."""
    index = rows[:, None] - np.arange(length, 0, -1)
    present = index >= log.starts[log.user[rows]][:, None]
    pois = log.checkins.poi[np.where(present, index, 0)]
    return torch.tensor(pois).long(), torch.tensor(present).float()


class LiteralMRHL(nn.Module):
    def __init__(self, log, options):
        super().__init__()
        self.options, d = options, options.dim
        incidences = []
        if options.frequency:
            incidences.append(frequency_incidence(log))
        if options.time_decay:
            incidences.append(time_decay_incidence(log))
        if options.proximity:
            incidences.append(proximity_incidence(log, options.radius_km))
        self.operators = [(divided_by_degree(h), divided_by_degree(h.T)) for h in incidences]
        views = len(incidences)
        self.embeddings = nn.Parameter(torch.empty(len(log.places), d))
        gates = [nn.Linear(d, 1) for _ in range(views)] if options.fusion == "adaptive" else []
        mlp = nn.Sequential(nn.Linear(views * d, d), nn.ReLU(), nn.Linear(d, d))
        self.fusion = nn.ModuleDict({"gates": nn.ModuleList(gates), "mlp": mlp})

    def placed_on(self, device):
        self.operators = [[matrix.to(device) for matrix in pair] for pair in self.operators]
        return self.to(device)

    def convolve(self, to_nodes, to_edges):
        layers, propagated = [self.embeddings], self.embeddings
        for _ in range(self.options.layers):
            before = layers[-1] if self.options.skip == "residual" else propagated
            propagated = torch.sparse.mm(to_nodes, torch.sparse.mm(to_edges, before))
            layers.append(propagated + before)
        return torch.stack(layers).mean(dim=0)

    def forward(self, history, mask):
        """The scores, each view's user vectors and each view's table."""
        tables = [self.convolve(*operator) for operator in self.operators]
        users = [(F.embedding(history, table) * mask[..., None]).sum(dim=1) for table in tables]
        if self.options.fusion == "cascade":
            for view in range(1, len(users)):
                users[view] = users[view - 1] + users[view]
            queries = list(users)
        elif self.options.fusion == "linear":
            queries = [sum(users)] * len(users)
        else:
            gated = zip(self.fusion["gates"], users, strict=True)
            queries = [sum(torch.sigmoid(gate(user)) * user for gate, user in gated)] * len(users)
        queries[-1] = self.fusion["mlp"](torch.cat([queries[-1], *queries[:-1]], dim=1))
        scores = sum(query @ table.T for query, table in zip(queries, tables, strict=True))
        return scores, users, tables

    def contrast(self, views):
        total = 0
        for a, b in combinations(views, 2):
            similarity = F.normalize(a, dim=1) @ F.normalize(b, dim=1).T / self.options.temperature
            total = total + F.cross_entropy(similarity, torch.arange(len(a), device=a.device))
        return total

    def loss(self, log, rows):
        options, device = self.options, self.embeddings.device
        targets = torch.tensor(log.checkins.poi[rows], device=device).long()
        scores, users, tables = self(
            *(x.to(device) for x in gather_histories(log, rows, options.history))
        )
        loss = F.cross_entropy(scores, targets)
        if options.user_contrast:
            loss = loss + options.contrast_weight * self.contrast(users)
        if options.poi_contrast:
            if options.poi_contrast_over == "targets":
                tables = [table[targets.unique()] for table in tables]
            loss = loss + options.contrast_weight * self.contrast(tables)
        return loss
