"""The fast MCMG against the literal one, on equal weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.mcmg_epoch import differences
from nextpoi.data.vocabulary import Labels
from nextpoi.models.layers import attention, lookup
from nextpoi.models.mcmg import block, network

VARIANTS = [
    {},
    {"layers": 0},
    {"layers": 3, "dim": 64},
    {"heads": 3},
    {"blocks": 2, "heads": 2},
    {"shared_blocks": True, "blocks": 2, "dim": 120},
    {"region_channel": False},
    {"category_channel": False},
    {"region_channel": False, "category_channel": False},
    {"channel_weights": "shared"},
    {"channel_weights": "equal"},
    {"score_against": "raw"},
    {"regions": 3, "longest_day": 2, "farthest_km": 2},
]


def largest_difference(log, options, **how):
    rows = np.random.default_rng(0).choice(np.flatnonzero(log.position > 0), 300)
    found = differences(log, rows, options, **how)
    assert {"loss", "scores", "embeddings"} < found.keys()
    return max(found.values())


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_float32_matches(city, options):
    assert largest_difference(city, options) < 1e-4


def test_float32_matches_without_categories(city):
    places = replace(city.places, category=Labels.missing(len(city.places)))
    assert largest_difference(replace(city, places=places), {}) < 1e-4


def test_float32_matches_on_phoenix(real_log):
    assert largest_difference(real_log("foursquare_phoenix.parquet"), {}) < 1e-4


def test_bfloat16_is_close(city):
    assert largest_difference(city, {}, dtype=torch.bfloat16) < 0.2


def test_the_operations_that_a_gpu_runs_match_too(city, monkeypatch):
    monkeypatch.setattr(block, "attend", attention.attend_padded)
    for module in (block, network):
        monkeypatch.setattr(module, "sum_rows", lookup.sum_rows_padded)
    assert largest_difference(city, {"blocks": 2, "heads": 2}) < 1e-4


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_matches(city):
    assert largest_difference(city, {"blocks": 2, "heads": 2}, device="cuda") < 1e-4
