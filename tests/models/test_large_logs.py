"""What changes when a log or a catalogue is large."""

import numpy as np
import pytest
import torch

import nextpoi
from nextpoi.errors import OptionError, TooLargeError
from nextpoi.models import neural
from nextpoi.models.layers.sampled_softmax import SampledSoftmax
from nextpoi.models.mrhl import hypergraphs
from nextpoi.models.registry import MODELS
from nextpoi.models.training import Trainer
from tests.models import patterns
from tests.support import evaluate, quick, train


def test_a_sampled_softmax_learns_the_chances_of_the_whole_one():
    torch.manual_seed(0)
    rng, chances = np.random.default_rng(0), 1 / np.arange(1, 301)
    chances /= chances.sum()
    softmax = SampledSoftmax(np.rint(1e6 * chances), 10)
    logits = torch.zeros(len(chances), 1, requires_grad=True)
    optimizer = torch.optim.Adam([logits], 0.1)
    for step in range(1500):
        optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / 1500)
        optimizer.zero_grad()
        softmax(torch.ones(40, 1), logits, rng.choice(300, 40, p=chances), torch.float32).backward()
        optimizer.step()
    ratios = logits.detach().softmax(dim=0)[:, 0].numpy() / chances
    assert [ratios[:3].mean(), ratios[100:].mean()] == pytest.approx([1, 1], abs=0.15)


def test_with_every_place_drawn_it_is_the_whole_softmax():
    torch.manual_seed(0)
    x, table = torch.randn(2500, 4, requires_grad=True), torch.randn(9, 4, requires_grad=True)
    targets = torch.randint(9, (len(x),))
    losses = (
        SampledSoftmax(np.ones(9), 1000)(x, table, targets.numpy(), torch.float32),
        torch.nn.functional.cross_entropy(x @ table.T, targets),
    )
    torch.testing.assert_close(*((loss, *torch.autograd.grad(loss, (x, table))) for loss in losses))


@pytest.mark.parametrize("name", ["mrhl", "mcmg", "gru"])
def test_a_model_learns_from_a_sample_of_the_places(name):
    pattern, metric = patterns.SUITS[name]
    options = {"sampled_places": 8, "batch_size": 32, "epochs": 8, "learning_rate": 5e-3, "dim": 32}
    result = evaluate(pattern(), name, protocol="per-user", options=options)[name]
    assert "trains on a sample" in " ".join(result.notes)
    assert result.metrics[metric] > 0.8


@pytest.mark.parametrize(
    "name", [name for name in MODELS if "sampled_places" in dict(quick(name).options)]
)
def test_a_model_says_that_it_samples_just_when_it_does(name, monkeypatch):
    calls, call = [], SampledSoftmax.__call__
    monkeypatch.setattr(SampledSoftmax, "__call__", lambda *given: calls.append(1) or call(*given))
    model = quick(name, epochs=1, patience=0, sampled_places=2, batch_size=500)
    notes = train(nextpoi.simulate(300), model).training.notes
    assert bool(calls) == any("sampled_places" in note for note in notes)


@pytest.mark.parametrize(("options", "steps"), [({}, 2), ({"batch_size": 1000}, 4)])
def test_the_default_batch_grows_with_the_catalogue(city, monkeypatch, options, steps):
    taken, step = [], Trainer.step
    monkeypatch.setattr(neural, "_PLACES_PER_BATCH", len(city.places) // 2)
    monkeypatch.setattr(Trainer, "step", lambda *given: taken.append(1) or step(*given))
    train(city, nextpoi.MRHL(epochs=1, patience=0, **options))
    assert len(taken) == steps


def test_the_hypergraphs_sizes_are_foreseen(monkeypatch):
    monkeypatch.setattr(hypergraphs, "_ROWS_TO_ESTIMATE_BY", 100)
    log, options = nextpoi.simulate(20_000), nextpoi.MRHL().options
    _, *views = hypergraphs.Hypergraphs.of(log, options, []).views.values()
    expected = hypergraphs.expected_entries(log, options)
    assert expected == pytest.approx([view.nnz for view in views], rel=0.15)


def test_a_job_too_large_for_any_machine_is_refused_before_a_model_trains(monkeypatch):
    monkeypatch.setattr(nextpoi.Ranker, "fit", lambda *_: pytest.fail("it trained"))
    monkeypatch.setattr(nextpoi.MCMG, "table_bytes", lambda *_: 10**15)
    with pytest.raises(TooLargeError, match=r"mcmg needs about 1e\+06 GB.*this machine.*lower dim"):
        evaluate(nextpoi.simulate(500), "ranker,mcmg")


@pytest.mark.parametrize(
    ("name", "gigabytes", "remedy", "options"),
    [
        ("ranker", "0.005", "most_queries", {"most_queries": 500}),
        ("mcmg", "0.005", "batch_size", {"batch_size": 100}),
        ("sgrec", "0.03", "batch_size", {"batch_size": 64}),
    ],
)
def test_the_option_that_a_refusal_names_does_help(
    city, monkeypatch, name, gigabytes, remedy, options
):
    monkeypatch.setenv("NEXTPOI_MEMORY_GB", gigabytes)
    with pytest.raises(TooLargeError, match=f"lower {remedy}"):
        train(city, name)
    assert len(train(city, quick(name, **options), options=options).recommend("u1")) == 10


def test_all_leaves_out_what_does_not_fit(city, monkeypatch):
    monkeypatch.setenv("NEXTPOI_MEMORY_GB", "0")
    found = evaluate(city, "all")
    assert {result.model for result in found.results} == {"popular", "frequent", "recent", "nearby"}
    assert any(note.startswith("Left out mrhl: mrhl needs about") for note in found.notes)
    monkeypatch.setenv("NEXTPOI_MEMORY_GB", "8 GB")
    with pytest.raises(OptionError, match="must be a number"):
        train(city, "ranker")
