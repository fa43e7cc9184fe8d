"""What only a CUDA device can show. Run with `make test-gpu`."""

import pytest
import torch
from torch import nn

from coinbet.optim import registry
from tests.optim.helpers import assert_follows, drive, flat, make_params
from tests.optim.test_checkpoints import through_file

pytestmark = pytest.mark.gpu
SHAPES = [(5003,), (7, 3), (), (1_100_000,)]  # a pack and a block of its own


@pytest.fixture
def device():
    return "cuda"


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
    torch.cuda.set_sync_debug_mode("error")
    try:
        optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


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
