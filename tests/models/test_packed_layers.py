"""The layers that work without padding agree with PyTorch's own."""

import numpy as np
import pytest
import torch

from nextpoi.models.layers.pairs import Pairs
from nextpoi.models.layers.recurrent import Chains, Recurrent


@pytest.mark.parametrize("use_kernels", [True, False], ids=["kernels", "as on a GPU"])
def test_attention_over_pairs_matches_masked_attention(use_kernels):
    torch.manual_seed(0)
    pairs = Pairs(np.array([0, 3, 3, 5]), np.array([0, 2, 3, 2, 1]))
    pairs.use_kernels = use_kernels
    inputs = [torch.randn(rows, 5, dtype=torch.float64, requires_grad=True) for rows in (3, 4)]
    wanted, table = inputs
    mask = torch.full((3, 4), -torch.inf)
    mask[pairs.owner, pairs.columns.copy()] = 0
    torch.testing.assert_close(
        pairs.attend(wanted, table), (wanted @ table.T + mask).softmax(dim=1).nan_to_num() @ table
    )
    assert torch.autograd.gradcheck(pairs.attend, inputs)


@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_recurrent_layers_match_pytorchs(kind):
    torch.manual_seed(0)
    ours, theirs = Recurrent(kind, 3, 2), getattr(torch.nn, kind.upper())(3, 2)
    order = [0, 1, 2, 3, 6, 7, 4, 5] if kind == "lstm" else slice(None)
    for layer, name in ((ours.read, "ih"), (ours.carry, "hh")):
        for part in ("weight", "bias"):
            getattr(theirs, f"{part}_{name}_l0").data = getattr(layer, part).data[order]
    x = torch.randn(7, 3)
    expected = torch.cat([theirs(part)[0] for part in x.split([2, 4, 1])])
    torch.testing.assert_close(ours(x, Chains(np.array([-1, 0, -1, 2, 3, 4, -1]))), expected)
