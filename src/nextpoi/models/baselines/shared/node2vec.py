"""Vectors for a graph's nodes from random walks, which PG2Net starts from."""

import numpy as np
from scipy.sparse import csr_array, eye_array
from torch import Tensor, nn

from nextpoi.data.arrays import Ints
from nextpoi.models.baselines.shared.network import Pretrain
from nextpoi.models.baselines.shared.sampling import against, bce, with_others
from nextpoi.models.layers.rows import Table

_WALKS, _WALK_LENGTH, _CONTEXT, _NEGATIVES = 10, 80, 10, 5


def random_walks(graph: csr_array, rng: np.random.Generator) -> Ints:
    """Steps by walks, each step drawn by weight. A walk stays at a node with no way out."""
    graph = csr_array(graph + eye_array(graph.shape[0]).multiply(graph.sum(axis=1) == 0))
    reached = np.append(0, np.cumsum(graph.data))
    walks = [np.tile(np.arange(graph.shape[0], dtype=np.int32), _WALKS)]
    for _ in range(_WALK_LENGTH - 1):
        first, end = graph.indptr[walks[-1]], graph.indptr[walks[-1] + 1]
        edge = reached.searchsorted(rng.uniform(reached[first], reached[end]), "right") - 1
        walks.append(graph.indices[edge.clip(first, end - 1)].astype(np.int32))
    return np.stack(walks)


def node2vec(
    graph: csr_array,
    like_table: Tensor,
    pairs_per_node: int,
    rng: np.random.Generator,
    train: Pretrain,
) -> Tensor:
    """Skip-gram with negative sampling, on a sample of the pairs that lie close in a walk."""
    (nodes, dim), walks = like_table.shape, random_walks(graph, rng)
    tables = nn.ModuleList([Table(nodes, dim), Table(nodes, dim)]).to(like_table.device)
    vectors, contexts = tables.children()

    def loss(batch: Ints) -> Tensor:
        walk, apart = rng.integers([[0], [1]], [[walks.shape[1]], [_CONTEXT + 1]], (2, len(batch)))
        step = rng.integers(_WALK_LENGTH - apart)
        node, context = rng.permuted([walks[step, walk], walks[step + apart, walk]], axis=0)
        candidates = with_others(context, nodes, _NEGATIVES, rng)
        return bce(against(vectors(node), contexts.get_parameter("weight"), candidates))

    steps = {"epochs": 1, "batch_size": min(4 * nodes, 1 << 14), "learning_rate": 0.03}
    train("node2vec", tables, loss, nodes * pairs_per_node, steps)
    return vectors.get_parameter("weight").detach()
