import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from torch.nn import functional as F

from nextpoi.models.layers import softmax, sparse
from nextpoi.models.layers.dropout import dropout
from nextpoi.models.layers.sparse import SparseMatrix, as_panels, weighted_sums


@given(
    rows=st.integers(1, 40),
    columns=st.sampled_from([1, 9, 70, 66_000]),
    width=st.sampled_from([5, 32, 96]),
    entries_per_row=st.sampled_from([0, 0.5, 11]),
    dtype=st.sampled_from([torch.float32, torch.bfloat16]),
    threads=st.sampled_from([1, 2, 7]),
)
def test_products_match_dense_ones(rows, columns, width, entries_per_row, dtype, threads):
    torch.manual_seed(0)
    density = min(1, entries_per_row / columns)
    matrix = random_array((rows, columns), density=density, format="csr", rng=0, dtype=np.float32)
    x, base = torch.randn(columns, width).to(dtype), torch.randn(rows, width).to(dtype)
    expected = torch.from_numpy(matrix @ x.float().numpy()) + 0.5 * base.float()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse, "match_threads", lambda: threads)
        actual = SparseMatrix.for_reuse(matrix).times(as_panels(x), 0.5, as_panels(base))
    torch.testing.assert_close(actual.flatten(1), expected.to(dtype))


def test_weighted_sums_and_their_gradient_by_hand():
    table = torch.tensor([[1.0], [10.0], [100.0]]).repeat(1, 32).requires_grad_()
    sums = weighted_sums(csr_array([[2.0, 0, 1], [0, 0, 0]]), table)
    sums.sum().backward()
    assert sums[:, 0].tolist() == [102, 0]
    assert table.grad[:, 0].tolist() == [2, 0, 1]


@pytest.mark.parametrize(("queries", "rows", "spread"), [(1, 1, 1), (700, 77, 1), (9, 300, 40)])
def test_softmax_loss_matches_pytorch_in_chunks(monkeypatch, queries, rows, spread):
    monkeypatch.setattr(softmax, "_SCORES_PER_CHUNK", 1)
    torch.manual_seed(0)
    q, table = (
        (spread * torch.randn(queries, 8)).requires_grad_(),
        torch.randn(rows, 8).requires_grad_(),
    )
    targets = torch.randint(rows, (queries,))
    actual, expected = (
        softmax.softmax_loss(q, table, targets),
        F.cross_entropy(q @ table.T, targets),
    )
    torch.testing.assert_close(actual, expected)
    gradients = (torch.autograd.grad(3 * loss, (q, table)) for loss in (actual, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("poison", [np.nan, -np.nan, np.inf])
def test_softmax_loss_does_not_hide_a_bad_score(dtype, poison):
    table = torch.ones(100, 1, dtype=dtype)
    table[70] = poison
    assert not softmax.softmax_loss(table[:2], table, torch.tensor([0, 1])).isfinite()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rate", [0.25, 0.5, 0.75])
def test_dropout_drops_its_share_afresh_and_keeps_the_mean(rate, dtype):
    torch.manual_seed(0)
    ones = torch.ones(500, 120, dtype=dtype)
    first, second = (dropout(ones, rate, training=True).float() for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.03)
    for a, b in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert ((a == 0) & (b == 0)).float().mean() == pytest.approx(rate**2, abs=0.01)
    assert torch.equal(dropout(ones, rate, training=False), ones)
