"""A training step must not wait for a GPU. PyTorch's `meta` device stands in where there is none:
it holds no values, so whatever would read one back fails."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array

import nextpoi
from nextpoi.data.queries import Queries
from nextpoi.models.layers import bags
from nextpoi.models.layers.sparse import weighted_sums
from nextpoi.models.mrhl.resident import ResidentLog
from nextpoi.models.training import Trainer
from tests.support import quick, train

NETWORKS = [
    nextpoi.MRHL(),
    nextpoi.MRHL(sampled_places=8, fusion="adaptive"),
    nextpoi.MCMG(),
    nextpoi.MCMG(sampled_places=8, blocks=2),
]


@pytest.mark.parametrize("model", NETWORKS, ids=lambda model: model.name)
def test_a_step_reads_nothing_back(city, model, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    rows, network = np.flatnonzero(city.position > 0)[::9], model.build(city).to("meta")
    model.step_options(network, city, city.checkins.poi[rows])
    network.loss(Queries.before(city, rows), city.checkins.poi[rows], torch.float32).backward()
    assert network.embeddings.grad.is_meta


def done_at_once(_, work, *arguments):
    (future := Future()).set_result(work(*arguments))
    return future


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("name", ["ranker", "mrhl", "mcmg"])
def test_a_step_never_waits_for_a_gpu(city, name, monkeypatch):
    step, strict = Trainer.step, []

    def watched(trainer, batch):
        strict.append(trainer.steps > 0)  # the first puts the graphs on the device
        torch.cuda.set_sync_debug_mode("error" if strict[-1] else "default")
        try:
            return step(trainer, batch)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "step", watched)
    # The mode is the whole process's, so the ranker's two networks must take turns.
    monkeypatch.setattr(ThreadPoolExecutor, "submit", done_at_once)
    train(city, quick(name), device="cuda")
    assert any(strict)


@pytest.mark.parametrize("history", [1, 7, 100])
def test_histories_gathered_on_the_device_match_the_hosts(city, history):
    queries = Queries.before(city, np.arange(0, len(city), 7))
    table = torch.randn(len(city.places), 32, requires_grad=True)
    pooled = (
        ResidentLog(city).pooled(queries, history, table),
        weighted_sums(queries.visits(latest=history), table),
    )
    both = ((own, *torch.autograd.grad(own.sin().sum(), table)) for own in pooled)
    torch.testing.assert_close(*both, atol=2e-2, rtol=1e-3)


@given(density=st.sampled_from([0, 0.05, 0.9]), longest=st.integers(1, 40), seed=st.integers(0, 9))
def test_rows_cut_into_pieces_give_the_same_product(density, longest, seed):
    stored = random_array((20, 30), density=density, format="csr", rng=seed, dtype=np.float32)
    rows, table = np.random.default_rng(seed).permutation(20), torch.randn(30, 5)
    cut = bags.Bags(stored.indptr, stored.indices, stored.data, rows, table.device, longest)
    torch.testing.assert_close(cut.times(table)[rows], torch.from_numpy(stored @ table.numpy()))
