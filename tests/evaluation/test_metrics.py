import numpy as np
import pytest

from nextpoi.evaluation.calibration import calibration_error
from nextpoi.evaluation.metrics import summarise


def test_metrics_by_hand():
    metrics = summarise(np.array([[1, 3, 7, np.inf]]), np.arange(4)).metrics
    assert [metrics[f"recall@{k}"] for k in (1, 5, 10, 20)] == [0.25, 0.5, 0.75, 0.75]
    assert metrics["ndcg@5"] == pytest.approx((1 + 1 / 2) / 4)
    assert metrics["ndcg@10"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)
    assert metrics["mrr"] == pytest.approx((1 + 1 / 3 + 1 / 7) / 4)


def test_the_interval_resamples_users_and_not_queries():
    users = np.repeat(np.arange(400), 25)
    low, high = summarise(np.where(users % 2, 1, np.inf)[None], users).intervals["recall@1"]
    half_width = 1.96 * 0.5 / np.sqrt(400)
    assert (low, high) == pytest.approx((0.5 - half_width, 0.5 + half_width), abs=0.008)


def test_calibration_error_is_the_gap_between_chance_and_hit_rate():
    chances = np.repeat([0.1, 0.9, -np.inf], 50)
    right = np.concatenate((np.arange(50) % 10 == 0, np.arange(50) % 2 == 0, np.zeros(50, bool)))
    assert calibration_error(chances, right) == pytest.approx((0 + 0.4) / 2)
