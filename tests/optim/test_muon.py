"""Muon and its orthogonal direction, against PyTorch's optimizers and the SVD."""

import copy

import pytest
import torch

from coinbet.optim import orthogonal
from coinbet.optim.muon import Muon
from tests.optim import reference
from tests.optim.helpers import drive, flat, gradient, make_params, set_gradients

SHAPES = [(6, 4), (6,), (24, 8), (8, 2, 2, 2), (3, 8)]


def test_it_is_pytorchs_muon_inside_and_adamw_outside():
    ours = make_params(SHAPES, torch.float32)
    ours[3].data = ours[3].data.contiguous(memory_format=torch.channels_last)
    theirs = make_params(SHAPES, torch.float32)
    theirs[3].data = theirs[3].data.flatten(1)
    common = {"lr": 0.1, "weight_decay": 0.1}
    optimizers = [
        Muon(ours, momentum=0.8, adam_ratio=0.5, betas=(0.7, 0.9), **common),
        torch.optim.Muon(theirs[2:4], momentum=0.8, adjust_lr_fn="match_rms_adamw", **common),
        torch.optim.AdamW([*theirs[:2], theirs[4]], 0.05, (0.7, 0.9), weight_decay=0.1),
    ]
    for step in range(10):
        set_gradients(ours, gradient(ours, step))
        set_gradients(theirs, gradient(ours, step))
        ours[3].grad = ours[3].grad.contiguous(memory_format=torch.channels_last)
        for optimizer in optimizers:
            optimizer.step()
    # PyTorch orthogonalises in bfloat16.
    torch.testing.assert_close(flat(ours[2:4]), flat(theirs[2:4]), rtol=0, atol=5e-3)
    torch.testing.assert_close(flat([*ours[:2], ours[4]]), flat([*theirs[:2], theirs[4]]))


def test_it_resumes_bit_for_bit():
    original = Muon(params := make_params(SHAPES, torch.float32))
    drive(original, range(3))
    resumed = Muon(copy.deepcopy(params))
    resumed.load_state_dict(copy.deepcopy(original.state_dict()))
    assert torch.equal(drive(resumed, range(3, 6)), drive(original, range(3, 6)))


@pytest.mark.parametrize("bad", [{"lr": -1}, {"momentum": 1}, {"betas": [0.9]}, {"eps": "1"}])
def test_bad_arguments_are_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Muon(make_params(), **bad)


@pytest.mark.parametrize("padded", [False, True])
def test_a_batch_is_orthogonalised_as_its_members_would_be_alone(monkeypatch, padded):
    if padded:  # as on a GPU
        monkeypatch.setattr(orthogonal, "_is_launch_bound", lambda matrix: True)
    shapes = [(4, 9), (9, 4), (5, 5), (1, 3), (4, 9)]
    matrices = [10.0 ** (3 - 2 * i) * m.data for i, m in enumerate(make_params(shapes))]
    expected = [*map(reference.orthogonal, matrices), torch.zeros(4, 9).double()]
    matrices.append(expected[-1].clone())
    orthogonal.orthogonalise_(matrices)
    torch.testing.assert_close(matrices, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("rank", [1, 8, 128])
@pytest.mark.parametrize("shape", [(128, 128), (128, 1152), (512, 128)])
def test_rounding_does_not_blow_up_a_matrix_of_low_rank(shape, rank, autocast):
    seeded = torch.Generator().manual_seed(0)
    left, right = (torch.randn(side, rank, generator=seeded) for side in shape)
    matrix = left @ right.T
    expected = reference.orthogonal(matrix.double())
    with torch.autocast("cpu", enabled=autocast):
        orthogonal.orthogonalise_([matrix])
    if autocast:  # bfloat16's noise becomes directions of its own, but none is longer than the rest
        assert torch.linalg.matrix_norm(matrix, 2) < 1.3 * 0.2 * max(shape) ** 0.5
    else:
        assert (matrix - expected).norm() < 2e-3 * expected.norm()
