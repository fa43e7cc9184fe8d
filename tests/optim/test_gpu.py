"""What only a CUDA device can show. Run with `make test-gpu`."""

from contextlib import contextmanager
from functools import partial

import pytest
import torch
from torch import nn

from coinbet.optim import registry
from coinbet.optim.muon import Muon
from coinbet.optim.orthogonal import orthogonalise_
from tests.optim import reference
from tests.optim.helpers import Kind, assert_follows, drive, flat, make_params
from tests.optim.test_checkpoints import through_file

pytestmark = pytest.mark.gpu
SHAPES = [(5003,), (7, 3), (), (1_100_000,)]  # a pack and a block of its own


@pytest.fixture
def device():
    return "cuda"


@contextmanager
def waiting_forbidden():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("compile", [False, True])
def test_follows_the_twin(kind, compile, device):
    params = make_params(SHAPES, torch.float32, device)
    twin = kind.twin(params)
    drive(kind(params, compile=compile), range(5), twin)
    # Rounding can flip the sign of a near-zero sum, which moves a few weights by a whole step.
    assert ((flat(params) - twin.x).abs() > 1e-4).float().mean() < 1e-4


def test_one_model_may_span_devices(kind, device):
    params = make_params(device=device) + make_params()
    twin = kind.twin(params)
    drive(kind(params), range(5), twin)
    assert_follows(params, twin)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_default_run_resumes_bit_for_bit_and_skips_a_nan(kind, dtype, device):
    original = kind(params := make_params([(5_000_000,)], dtype, device))
    drive(original, range(3))
    duplicated = through_file(kind, original)
    before = drive(original, [3, 4])
    assert torch.equal(drive(duplicated, [3, 4]), before)
    assert dtype == torch.float32 or original.state[params[0]]["residual"].any()

    params[0].grad[0] = torch.nan
    original.step()
    assert flat(params)[0] == before[0]
    assert original.statistics()["skipped_steps"] == 1


@pytest.mark.parametrize("compile", [False, True])
def test_a_step_never_waits_for_the_device(kind, compile, device):
    optimizer = kind(make_params(SHAPES, torch.float32, device), compile=compile)
    drive(optimizer, [0])
    with waiting_forbidden():
        optimizer.step()


@pytest.mark.parametrize("name", registry.OPTIMIZERS)
def test_every_registered_optimizer_steps_under_a_scaler(name, device):
    model = nn.Linear(4, 4, device=device)
    start = flat(model.parameters())
    optimizer = registry.build(name, model, {}, total_steps=3, compile=None)
    scaler = torch.amp.GradScaler(device, init_scale=8.0)
    for _ in range(3):
        optimizer.zero_grad()
        with torch.autocast(device, torch.float16):
            loss = model(torch.ones(4, device=device)).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (flat(model.parameters()) < start).all()


def test_small_matrices_share_a_batch_in_bfloat16_and_come_out_right(device):
    shapes = [(96, 288), (384, 96), (16, 32), (7, 3), (300, 1200), (300, 1200)]
    matrices = [param.data for param in make_params(shapes, torch.float32, device)]
    expected = [reference.orthogonal(matrix.cpu().double()) for matrix in matrices]
    orthogonalise_(matrices)
    for seen, exact in zip(matrices, expected, strict=True):
        assert (seen.cpu() - exact).norm() < 0.1 * exact.norm()


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_wager_moves_all_three_roles_as_the_twin_does_and_resumes(compile, dtype, device):
    kind = Kind("Wager", {"initial_wealth": 0.1, "total_steps": 20})
    params = make_params([(90, 60), (5003,), (64, 32, 3, 3), (200, 300), (10, 60)], dtype, device)
    params[2].data = params[2].data.contiguous(memory_format=torch.channels_last)
    twin, build = kind.twin(params), partial(kind, compile=compile)
    start, optimizer = twin.x.clone(), build(params)
    moved = drive(optimizer, range(5), twin) - start
    for seen, exact in zip(twin.split(moved), twin.split(twin.x - start), strict=True):
        assert (seen - exact).norm() < 0.15 * exact.norm()
    assert torch.equal(drive(through_file(build, optimizer), [5, 6]), drive(optimizer, [5, 6]))


def test_muon_steps_as_on_a_cpu_and_never_waits_for_the_device(device):
    shapes = [(6, 4), (6,), (24, 8), (8, 2, 2, 2), (3, 8)]
    on_cpu, on_gpu = (Muon(make_params(shapes, torch.float32, d)) for d in ("cpu", device))
    torch.testing.assert_close(drive(on_gpu, range(3)), drive(on_cpu, range(3)), rtol=0, atol=2e-3)
    with waiting_forbidden():
        on_gpu.step()
