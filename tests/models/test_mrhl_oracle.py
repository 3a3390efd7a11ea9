"""The fast MRHL against the literal one, on equal weights."""

import numpy as np
import pytest
import torch

import nextpoi
from benchmarks.literal_mrhl import LiteralMRHL, gather_histories
from nextpoi.data.queries import Queries
from nextpoi.models.layers import softmax, sparse

VARIANTS = [
    {},
    {"skip": "consecutive"},
    {"fusion": "linear"},
    {"fusion": "adaptive"},
    {"frequency": False},
    {"time_decay": False},
    {"proximity": False},
    {"frequency": False, "proximity": False},
    {"user_contrast": False},
    {"poi_contrast": False},
    {"poi_contrast_over": "all"},
    {"contrast_weight": 0},
    {"layers": 0},
    {"layers": 1, "dim": 96},
    {"dim": 20, "history": 5, "temperature": 0.1, "radius_km": 0.3},
]


def compare(log, options, tolerance, dtype=torch.float32, device="cpu", samples=300):
    torch.manual_seed(0)
    model = nextpoi.MRHL(**options)
    fast, literal = model.build(log), LiteralMRHL(log, model.options)
    literal.load_state_dict(fast.state_dict())
    fast.to(device)
    rows = np.random.default_rng(0).choice(np.flatnonzero(log.position > 0), samples)
    queries = Queries.before(log, rows)
    loss, expected_loss = fast.loss(queries, log.checkins.poi[rows], dtype), literal.loss(log, rows)
    loss.backward()
    expected_loss.backward()
    pairs = {
        "loss": (loss, expected_loss),
        "scores": (
            fast.scorer()(queries),
            literal(*gather_histories(log, rows, model.options.history))[0],
        ),
    }
    for name, parameter in fast.named_parameters():
        pairs[name] = parameter.grad, literal.get_parameter(name).grad
    for name, (actual, expected) in pairs.items():
        # Relative to the largest entry: gradients are far below 1e-4 to begin with.
        assert (actual.cpu() - expected).abs().max() < tolerance * expected.abs().max(), name


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_float32_matches(city, options):
    compare(city, options, 1e-4)


def test_float32_matches_on_new_york(real_log):
    compare(real_log("foursquare_nyc.parquet"), {}, 1e-4, samples=1024)


@pytest.mark.parametrize("fusion", ["cascade", "adaptive"])
def test_bfloat16_is_close(city, fusion):
    compare(city, {"fusion": fusion}, 0.1, torch.bfloat16)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
def test_the_operations_that_a_gpu_runs_match_too(city, monkeypatch, dtype, tolerance):
    for module in (softmax, sparse):
        monkeypatch.setattr(module, "has_kernels", lambda x: False)
    compare(city, {}, tolerance, dtype)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_matches(city):
    compare(city, {}, 1e-4, device="cuda")
