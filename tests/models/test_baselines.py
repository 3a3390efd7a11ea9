"""The property that sets each baseline apart from a generic network."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nextpoi.data.clock import DAY, HOUR
from nextpoi.data.geometry import paired_km
from nextpoi.data.log import Checkins
from nextpoi.data.queries import Eligibility, Queries
from nextpoi.models.baselines import lstpm, st_rnn, stgcn_graph
from nextpoi.models.baselines.shared.graphs import HistoryGraphs
from nextpoi.models.baselines.shared.sampling import visit_counts
from nextpoi.models.contract import Run
from nextpoi.models.registry import model_class
from nextpoi.models.windows import Windows, slot_similarity
from tests.support import make_log, walks

MONDAY = 4 * DAY
KM = 1 / 111.195  # in degrees of latitude
PLACES = {f"p{n}": {"lat": 40 + n * KM, "lon": 0.0, "category": f"kind {n % 3}"} for n in range(12)}


@pytest.fixture(scope="module")
def log():
    """Place `n` lies n km along a line."""
    rng = np.random.default_rng(0)
    rows = [("u0", f"p{n}", n) for n in range(12)]
    rows += [(f"u{u}", f"p{rng.integers(12)}", 20 + 7 * n) for u in range(5) for n in range(8)]
    return make_log(rows, PLACES, timezone="UTC")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def build(name, log, **options):
    """In evaluation mode, with random weights that are not zero."""
    network = model_class(name)(**options).build(log)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(std=0.3)
        network.eval().settle()
    return network


def ask(log, pois, hours=None, user=0, places=None, at=None):
    time = MONDAY + (np.array(range(len(pois)) if hours is None else hours) * HOUR).astype(np.int64)
    zeros = np.zeros(len(pois), np.int16)
    checkins = Checkins(np.array(pois, np.int32), time, zeros, zeros)
    span = np.array([0]), np.array([len(pois)])
    query = Queries(
        np.array([user]), places or log.places, Eligibility.everything(12), checkins, *span
    )
    return query if at is None else query.asked_at(np.array([MONDAY + at * HOUR]), ["UTC"], "UTC")


def moved(log, poi, km):
    lat = log.places.lat.copy()
    lat[poi] = 40 + km * KM
    return replace(log.places, lat=lat)


def same(first, second):
    return torch.allclose(first, second, atol=1e-5)


def changed(first, second):
    return np.flatnonzero((first - second).abs().detach()[0] > 1e-5).tolist()


def gradient_of(parameter, loss):
    [found] = torch.autograd.grad(loss, parameter, allow_unused=True, retain_graph=True)
    return torch.zeros_like(parameter) if found is None else found


def test_bpr_mf_ignores_the_history_and_has_low_rank(log):
    net = build("bpr-mf", log, dim=2)
    assert same(net(ask(log, [1, 2])), net(ask(log, [7])))
    assert torch.linalg.matrix_rank(torch.cat([net(ask(log, [1], user=u)) for u in range(5)])) == 2


def test_fpmc_adds_a_user_term_to_a_last_place_term(log):
    net = build("fpmc", log)
    assert same(net(ask(log, [1, 2, 3])), net(ask(log, [7, 3])))
    assert not same(net(ask(log, [3])), net(ask(log, [4])))
    assert same(*(net(ask(log, [last])) - net(ask(log, [last], user=1)) for last in (3, 4)))


@pytest.mark.parametrize("layers", [0, 3])
def test_lightgcn_equals_the_dense_formula(log, layers):
    net = build("lightgcn", log, layers=layers)
    assert [name for name, _ in net.named_parameters()] == ["users.weight", "places.weight"]
    a = torch.zeros(17, 17)
    a[:5, 5:] = torch.tensor(visit_counts(log).toarray()).sign()
    a = a + a.T
    a = a / (a.sum(0) * a.sum(0)[:, None]).sqrt()
    x = torch.cat((net.users.weight, net.places.weight))
    z = sum(torch.linalg.matrix_power(a, k) @ x for k in range(layers + 1)) / (layers + 1)
    assert same(net(ask(log, [1], user=2))[0], z[5:] @ z[2])


def test_stgcn_depends_on_the_slot_and_not_on_the_history(log):
    net = build("stgcn", log, layers=2)
    assert same(net(ask(log, [1, 2], at=9)), net(ask(log, [7], at=9)))
    assert not same(net(ask(log, [7], at=9)), net(ask(log, [7], at=15)))
    edges = net.graph.edges
    for slot, share in ((0, 1), (1, 1 / np.e), (10, 1 / np.e**2)):
        own = edges.kind == stgcn_graph.TO_USER + slot
        assert own.any()
        np.testing.assert_allclose(net.graph.weights(0)[own], share * edges.weight[own])


def test_sae_nad_reads_a_set_and_adds_its_neighbours_pull(log):
    net = build("sae-nad", log, dim=8)
    near = net(ask(log, [1, 2, 3]))
    assert same(near, net(ask(log, [3, 1, 2, 1])))
    far = net(ask(log, [1, 2, 3], places=moved(log, 9, 100)))
    assert changed(near, far) == [9]
    closeness = torch.exp(-60 * (torch.tensor([8.0, 7, 6]) * KM) ** 2)
    pull = closeness @ net.places.weight[1:4] @ net.head.weight[9, :-1]
    assert (near - far)[0, 9].item() == pytest.approx(pull.item(), abs=1e-3)


def test_temn_reads_its_memory_for_each_candidate(log):
    net = build("temn", log)
    assert same(net(ask(log, [1, 2, 3])), net(ask(log, [3, 1, 2])))
    table = net.clipped()
    user = table[1:4].mean(dim=0, keepdim=True)
    weights = net.attention(user, table)[0]
    assert same(weights.sum(dim=0), torch.ones(12))
    assert not same(weights[:, 0], weights[:, 1])
    for _ in ("with a memory", "without"):
        distance = ((user + weights.T @ net.values.weight - table).square().sum(1) + 1e-3).sqrt()
        assert same(net.parts(ask(log, [1, 2, 3]), None)[1][0], -distance)
        net.values.weight.data.zero_()


def test_temns_topics_tell_apart_users_with_different_places():
    net = build("temn", walks({"a": "xy" * 50, "b": "xy" * 50, "c": "vw" * 50}), topics=2)
    a, b, c = net.topic_mixes.argmax(axis=1)
    assert a == b != c


def test_gru_reads_the_order_of_places_and_nothing_else(log):
    net = build("gru", log)
    scores = net(ask(log, [1, 2, 3]))
    assert not same(scores, net(ask(log, [2, 1, 3])))
    assert same(scores, net(ask(log, [1, 2, 3], [5, 50, 500], 3, moved(log, 2, 50))))


def test_flashback_weighs_states_by_a_fixed_daily_rhythm(log):
    net, query = build("flashback", log), ask(log, [1, 1, 2, 1], [0, 12, 24, 24])
    _, weights = net.weights(Windows(query, query.lengths))
    np.testing.assert_allclose(weights, [np.exp(-0.1), 0, np.exp(-0.9), 1], atol=1e-5)


def test_st_rnn_interpolates_and_gives_each_candidate_its_own_state(log):
    net, x = build("st-rnn", log), torch.randn(1, 32)
    between = net.interpolated(net.by_km, st_rnn._KM_KNOTS, x, np.array([[3.5, 500]]))[0]
    assert same(between[:, 0], (net.by_km[3] + net.by_km[4]) / 2 @ x[0])
    assert same(between[:, 1], net.by_km[-1] @ x[0])
    assert changed(net(ask(log, [1, 2])), net(ask(log, [1, 2], places=moved(log, 9, 3)))) == [9]
    hours = [0, 20, 21, 22]
    assert not same(net(ask(log, [5, 1, 2, 3], hours)), net(ask(log, [5, 2, 1, 3], hours)))
    net.by_time.data[:] = net.by_time.data[0].clone()
    assert same(net(ask(log, [5, 1, 2, 3], hours)), net(ask(log, [5, 2, 1, 3], hours)))
    assert not same(net(ask(log, [5, 1, 2, 3], hours)), net(ask(log, [6, 1, 2, 3], hours)))


def test_atst_lstm_scores_each_candidates_distance_under_a_users_attention(log):
    net, query = build("atst-lstm", log, dim=8), ask(log, [5, 1, 2], [0, 7, 8])
    steps = Windows(query, net.reach(query))
    assert steps.poi.tolist() == [1, 2]
    near, far = net(query), net(ask(log, [5, 1, 2], [0, 7, 8], places=moved(log, 9, 22)))
    assert changed(near, far) == [9]
    slope = (net.preference(query, steps) @ net.by_km).item()
    assert (far - near)[0, 9].item() == pytest.approx(slope * np.log(21 / 8), abs=1e-4)
    net.user_queries.weight.data.zero_()
    assert same(net.attended(query, steps)[0], net.states(steps).mean(dim=0))


def test_mcarnn_forgets_over_a_long_gap_and_shares_its_cell(log):
    net = build("mcarnn", log)

    def shared_state(first, gap):
        query = ask(log, [first, 2], [0, gap])
        steps = Windows(query, query.lengths)
        x = torch.cat((net.places(steps.poi), net.categories(steps.category)), dim=1)
        return net.shared(x, net.when(steps.local_time), steps)[-1]

    assert same(shared_state(0, 5000), shared_state(1, 5000))
    assert not same(shared_state(0, 1), shared_state(1, 1))
    for_category = net.task_features(ask(log, [1, 2]))[1]
    loss = net.category_head.loss(for_category, np.array([0]), torch.float32)
    assert gradient_of(net.shared.timely.weight, loss).any()
    assert not gradient_of(net.head.weight, loss).any()


def test_imtl_predicts_categories_from_activities_alone(log):
    net = build("imtl", log, dim=8)
    queries = ask(log, [1, 2]), ask(log, [4, 2]), ask(log, [1, 2], places=moved(log, 1, 30))
    first, *others = (
        net.category_scores(net.activity_state(Windows(q, q.lengths))) for q in queries
    )
    assert all(same(first, other) for other in others)
    assert not any(same(net(queries[0]), net(other)) for other in queries[1:])
    assert gradient_of(net.activity[0].read.weight, net(queries[0])[0, 3]).any()


def test_plspl_mixes_its_three_parts_for_each_user(log):
    net = build("plspl", log)
    theirs = net(ask(log, [1, 2], user=1))
    net.shares.weight.data[0] = torch.tensor([0, 1]) - 0.25
    assert same(net(ask(log, [1, 2])), net(ask(log, [4, 8])))
    assert not same(net(ask(log, [1, 2])), net(ask(log, [2, 1], [0, 0])))
    net.shares.weight.data[0] = -0.25
    assert same(net(ask(log, [1, 2], [0, 0])), net(ask(log, [2, 1], [0, 0])))
    assert not same(net(ask(log, [1, 2])), net(ask(log, [4, 8])))
    assert same(theirs, net(ask(log, [1, 2], user=1)))


def test_lstpm_continues_from_the_nearest_place_and_keeps_past_days_apart(log):
    net, query = build("lstpm", log, dim=8), ask(log, [0, 10, 1, 11])
    today = Windows(query, query.lengths)
    assert lstpm.nearest_earlier(today).tolist() == [-1, 0, 0, 1]
    rows = gradient_of(net.places.weight, net.short_term(today)[1][3].sum()).any(dim=1)
    assert np.flatnonzero(rows).tolist() == [0, 10, 11]
    one, other = (net.features(ask(log, [past, 2, 3], [0, 24, 25])) for past in (5, 6))
    assert changed(one, other) == list(range(8))


def test_pg2nets_group_weights_are_fixed_and_its_embeddings_frozen(log):
    query = ask(log, [1, 2, 5, 7])
    both = replace(query[np.array([0, 0])], _end=np.array([3, 4]))
    steps = Windows(both, both.lengths)
    assert steps.read.columns[:3].tolist() == [0, 1, 2] == list(range(steps.read.lengths[0]))
    slot, category = log.checkins.time // HOUR % 24, log.places.category.codes[log.checkins.poi]
    counts = [((slot == 2) & (category == kind)).sum() for kind in (1, 2, 2)]
    logits = [[1 / 4, 1 / 3, 1], slot_similarity(log)[2, :3], np.log1p(counts)]
    by_hand = torch.tensor(np.array(logits)).softmax(dim=1).sum(dim=0).float()
    for _ in range(2):
        assert same(build("pg2net", log).group_weights(steps, steps.read)[:3], by_hand)
    model = model_class("pg2net")(pairs_per_node=8)
    trainer = model.trainer(net := model.build(log), log, Run(np.flatnonzero(log.position)))
    before, head = net.places.weight.clone(), net.head.weight.clone()
    trainer.step(np.arange(8))
    assert before.any()
    assert torch.equal(net.places.weight, before)
    assert not torch.equal(net.head.weight, head)


def test_sasrec_knows_order_only_from_positions(log):
    net = build("sasrec", log, layers=1, dim=4)
    assert not same(net(ask(log, [1, 2, 3, 4])), net(ask(log, [3, 1, 2, 4])))
    net.positions.weight.data.zero_()
    assert same(net(ask(log, [1, 2, 3, 4])), net(ask(log, [3, 1, 2, 4])))


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_sgrec_learns_from_other_peoples_moves(share):
    log = walks({"ann": ["p0", "p1", "p2"], "bob": ["p3", "p1"]}, PLACES)
    net = build("sgrec", log, neighbour_share=share, dim=4, dropout=0).train()
    loss = net.loss(Queries.before(log, np.array([2])), np.array([2]), torch.float32)
    assert gradient_of(net.places.weight, loss)[3].any() == bool(share)


def test_sgrec_can_write_its_outputs_back(log):
    net, query = build("sgrec", log, write_back=True, neighbour_share=0).train(), ask(log, [1, 2])
    untouched = net.places.weight[3].clone()
    outputs = net.encoded(query, HistoryGraphs(query, 20))
    net.batches(query, 1)
    assert same(torch.cat((net.places.weight[1:3], net.categories.weight[1:3]), dim=1), outputs)
    assert same(net.places.weight[3], untouched)


def test_diff_poi_diffuses_towards_a_fixed_point(log):
    net, (start, s) = build("diff-poi", log), torch.randn(2, 1, 64)
    x, drift = start, net.drift(start, s)
    for t in np.arange(0, 1, 0.01):
        x = x - (0.1 + 19.9 * t) * (x / 2 + drift) * 0.01
    assert same(net.diffused(start, s), x)
    assert (x + 2 * drift).norm() < 0.01 * (start + 2 * drift).norm()
    draws = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        draws.append(net.train().diffused(start, s))
    assert same(draws[0], draws[1])
    assert not same(draws[0], draws[2])


def test_diff_poi_links_places_within_its_radius(log):
    rows = []
    for places in (log.places, moved(log, 9, 1.2)):
        assert (paired_km(places.points[1], places.points[9]) < 0.5) == bool(rows)
        torch.manual_seed(0)
        rows.append(
            build("diff-poi", replace(log, places=places), radius_km=0.5).served_geography.weight
        )
    assert np.flatnonzero((rows[0] != rows[1]).any(dim=1)).tolist() == [1, 9]


def test_unvisited_negatives_are_unvisited():
    log = walks({"ann": "abab", "bob": "cdefghijklmnop"})
    net, queries = build("bpr-mf", log, sampler="unvisited"), Queries.before(log, np.arange(4))
    drawn = net.candidates(queries, log.checkins.poi[:4])
    assert drawn[:, 0].tolist() == [0, 1, 0, 1]
    assert drawn[:, 1:].min() == 2
