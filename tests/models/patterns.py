"""Logs with one planted pattern each, and noise. A new model names the pattern that suits it."""

import numpy as np

from tests.support import make_log

USERS, STEPS, POIS = 60, 60, 120

# Places come in clusters of four, 100 m apart, with 5 km between clusters.
PLACES = {
    f"p{n}": {"lat": 40 + n // 4 * 0.045, "lon": n % 4 * 0.001, "category": f"kind {n % 4}"}
    for n in range(POIS)
}


def _log(choose, hours_apart=5):
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"p{poi}", step * hours_apart + user / 100)
        for user in range(USERS)
        for step, poi in enumerate(choose(rng))
    ]
    return make_log(rows, PLACES)


def noise():
    return _log(lambda rng: rng.integers(POIS, size=STEPS))


def crowd_favourites():
    return _log(
        lambda rng: np.where(rng.random(STEPS) < 0.9, *rng.integers([[4], [POIS]], size=(2, STEPS)))
    )


def own_favourites():
    return _log(lambda rng: rng.choice(rng.choice(POIS, 4, replace=False), STEPS))


def changing_favourites():
    """Six favourites give way to a new one."""

    def choose(rng):
        favourites = rng.choice(POIS, 7, replace=False)
        return [*rng.choice(favourites[:6], 46), *[favourites[6]] * (STEPS - 46)]

    return _log(choose, hours_apart=24 * 15)


def short_hops():
    return _log(lambda rng: rng.integers(POIS // 4) * 4 + rng.integers(4, size=STEPS))


def rounds_of_three():
    return _log(lambda rng: np.resize(rng.choice(POIS, 3, replace=False), STEPS))


def one_way_street():
    """Each place leads to the next."""
    return _log(lambda rng: (rng.integers(POIS) + np.arange(STEPS)) % POIS)


# The pattern, and the metric on which the model must reach 0.8.
SUITS = {
    "popular": (crowd_favourites, "recall@5"),
    "frequent": (own_favourites, "recall@5"),
    "recent": (changing_favourites, "recall@1"),
    "nearby": (short_hops, "recall@5"),
    "ranker": (rounds_of_three, "recall@1"),
    "mrhl": (own_favourites, "recall@5"),
    "mcmg": (short_hops, "recall@5"),
    **dict.fromkeys(
        ("bpr-mf", "lightgcn", "stgcn", "temn", "sae-nad"), (own_favourites, "recall@5")
    ),
    **dict.fromkeys(("atst-lstm", "imtl", "st-rnn", "diff-poi"), (short_hops, "recall@5")),
    **dict.fromkeys(
        ("fpmc", "gru", "flashback", "mcarnn", "lstpm", "pg2net", "sasrec"),
        (one_way_street, "recall@1"),
    ),
    **dict.fromkeys(("plspl", "sgrec"), (rounds_of_three, "recall@1")),
    "backtrack": (rounds_of_three, "recall@1"),
}
# Heavy dropout suits real logs, but slows the learning of a clean pattern.
TO_LEARN = {
    **{name: {"dropout": 0.1} for name in ("mcarnn", "plspl")},
    "sgrec": {"dropout": 0.1, "neighbour_share": 0},
    "sae-nad": {"epochs": 150, "learning_rate": 0.01},
}
