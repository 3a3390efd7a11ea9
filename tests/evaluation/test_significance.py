import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score, top_k_accuracy_score

import nextpoi
from nextpoi.data.log import Part
from nextpoi.evaluation.protocols import PerUser
from nextpoi.evaluation.significance import compare, holm, paired_t_test
from tests.support import evaluate


def test_the_t_test_by_hand():
    # The mean is 2 and its error 1 / sqrt(3). With 2 degrees, p = 1 - t / sqrt(2 + t^2).
    assert paired_t_test(np.array([1.0, 2, 3])) == pytest.approx(1 - np.sqrt(12 / 14))
    assert paired_t_test(np.zeros(5)) == paired_t_test(np.ones(1)) == 1


def test_holms_correction_by_hand():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_comparisons_agree_with_scipy():
    rng = np.random.default_rng(0)
    users = rng.integers(80, size=900)
    ranks = {
        n: rng.geometric(p, (2, 900)).astype(float)
        for n, p in {"a": 0.32, "b": 0.3, "c": 0.2}.items()
    }
    found = {name: tests["mrr"] for name, tests in compare(ranks, users).items()}
    assert [test.rival for test in found.values()] == ["b", "a", "a"]
    a, b, c = (np.bincount(users, (1 / own).mean(axis=0)) for own in ranks.values())
    assert found["a"].difference == pytest.approx((1 / ranks["a"] - 1 / ranks["b"]).mean())
    assert found["a"].p_t_test == found["b"].p_t_test == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert found["c"].p_t_test == pytest.approx(2 * stats.ttest_rel(a, c).pvalue)
    samples = a - b, np.bincount(users)
    theirs = stats.bootstrap(
        samples,
        lambda gaps, n, axis: gaps.sum(axis) / n.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    )
    assert found["a"].interval == pytest.approx(tuple(theirs.confidence_interval), abs=0.002)
    centred = (a - b - (a - b).mean(),)
    drawn = stats.bootstrap(
        centred,
        lambda x, axis: stats.ttest_1samp(x, 0, axis=axis).statistic,
        method="percentile",
        rng=0,
    )
    as_far = np.abs(drawn.bootstrap_distribution) >= stats.ttest_rel(a, b).statistic
    assert found["a"].p_bootstrap == pytest.approx(as_far.mean(), abs=0.02)


def test_equal_models_are_seldom_told_apart_by_few_users():
    rng, users = np.random.default_rng(0), np.arange(60) % 3
    draws = ({n: rng.geometric(0.3, (1, 60)).astype(float) for n in "ab"} for _ in range(100))
    assert sum(compare(ranks, users)["a"]["mrr"].p_bootstrap < 0.05 for ranks in draws) <= 8


def test_metrics_agree_with_scikit_learn(city):
    class Hashed(nextpoi.Model):
        def fit(self, log, run):
            self.table = np.random.default_rng(0).random((len(log.users), len(log.places)))

        def score(self, queries):
            return self.table[queries.user] + queries.visits(pois=self.table.shape[1]).toarray()

    split, model = PerUser().split(city), Hashed()
    model.fit(split.train, None)
    rows = split.targets(Part.TEST)
    scores, targets = model.score(split.queries(rows)), split.log.checkins.poi[rows]
    reachable = targets < scores.shape[1]
    scores, targets, places = scores[reachable], targets[reachable], np.arange(scores.shape[1])
    relevant = targets[:, None] == places
    theirs = {
        "recall@5": top_k_accuracy_score(targets, scores, k=5, labels=places),
        "ndcg@10": ndcg_score(relevant, scores, k=10),
        "mrr": label_ranking_average_precision_score(relevant, scores),
    }
    ours = evaluate(city, model, protocol="per-user")["hashed"].metrics
    assert {m: ours[m] for m in theirs} == pytest.approx(
        {m: v * reachable.mean() for m, v in theirs.items()}
    )
