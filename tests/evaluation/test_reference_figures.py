"""Counts and yardsticks on the public logs, against figures from an independent implementation."""

import pytest

from nextpoi.data.log import Part
from nextpoi.evaluation.protocols import make_protocol
from tests.support import evaluate


@pytest.mark.parametrize(
    ("name", "protocol", "counts"),
    [
        ("foursquare_nyc", "timeline", (14_789, 14_792)),
        ("foursquare_phoenix", "timeline", (3_521, 3_527)),
        ("foursquare_calgary", "timeline", (928, 930)),
        ("gowalla_world", "timeline", (15_656, 15_665)),
        ("foursquare_nyc", "per-user", (14_744, 15_270)),
        ("foursquare_phoenix", "per-user", (3_495, 3_870)),
        ("foursquare_calgary", "per-user", (925, 985)),
        ("gowalla_world", "per-user", (12_257, 12_750)),
        ("foursquare_calgary", "daily", (319, 331)),
        ("foursquare_phoenix", "daily", (1_166, 1_280)),
        ("foursquare_nyc_getnext", "getnext", (1_411, 1_362)),
    ],
)
def test_target_counts(real_log, name, protocol, counts):
    split = make_protocol(protocol).split(real_log(f"{name}.parquet"))
    assert (len(split.targets(Part.VALIDATION)), len(split.targets(Part.TEST))) == counts


@pytest.mark.parametrize(
    ("name", "protocol", "model", "figures"),
    [
        ("foursquare_nyc", "per-user", "popular", (0.008, 0.030, 0.043, 0.020)),
        ("foursquare_nyc", "per-user", "frequent", (0.222, 0.528, 0.646, 0.360)),
        ("foursquare_nyc", "per-user", "recent", (0.250, 0.562, 0.675, 0.390)),
        ("foursquare_nyc", "timeline", "frequent", (0.227, 0.545, 0.671, 0.370)),
        ("foursquare_nyc", "timeline", "recent", (0.255, 0.577, 0.694, 0.398)),
        ("foursquare_nyc", "per-user", "nearby", (0.014, 0.040, 0.060, 0.031)),
        ("foursquare_nyc_getnext", "getnext", "frequent", (0.245, 0.582, 0.695, 0.390)),
        ("foursquare_phoenix", "per-user", "frequent", (0.266, 0.503, 0.605, 0.375)),
        ("foursquare_phoenix", "per-user", "recent", (0.273, 0.519, 0.610, 0.383)),
        ("foursquare_calgary", "per-user", "frequent", (0.206, 0.536, 0.674, 0.356)),
        ("foursquare_calgary", "per-user", "recent", (0.233, 0.580, 0.672, 0.381)),
        ("gowalla_world", "per-user", "frequent", (0.113, 0.252, 0.323, 0.182)),
        ("gowalla_world", "per-user", "recent", (0.126, 0.274, 0.347, 0.200)),
        ("gowalla_world", "per-user", "nearby", (0.088, 0.205, 0.273, 0.149)),
        ("foursquare_calgary", "daily", "frequent", (0.181, 0.496, 0.622, 0.320)),
        ("foursquare_phoenix", "daily", "frequent", (0.157, 0.425, 0.550, 0.277)),
    ],
)
def test_yardsticks(real_log, name, protocol, model, figures):
    log = real_log(f"{name}.parquet")
    metrics = evaluate(log, model, protocol=protocol, new_only=model == "nearby")[model].metrics
    measured = [metrics[key] for key in ("recall@1", "recall@5", "recall@10", "mrr")]
    assert measured == pytest.approx(figures, abs=0.002)


def test_an_apps_export(real_log):
    summary = real_log("formats/plain.csv").summary()
    assert [summary[key] for key in ("checkins", "users", "pois")] == [320, 4, 77]
    assert summary["first"] == "2012-04-03T20:22:48Z"
