"""The compiled step: the same results, one compilation, no temporaries, and a way out."""

import os
import subprocess
import sys

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

from coinbet.optim import base, fusion
from tests.optim.helpers import (
    DEFAULT_KINDS,
    KINDS,
    assert_follows,
    drive,
    flat,
    gradient,
    make_params,
    set_gradients,
)
from tests.optim.test_checkpoints import deep_copied, through_file

pytestmark = pytest.mark.usefixtures("compiler")
SHAPES = [(5003,), (70, 90), (140_001,)]


def fused_calls():
    info = fusion.fuse.cache_info()
    return info.hits + info.misses


@pytest.mark.parametrize("name", DEFAULT_KINDS)
def test_the_fused_step_follows_the_twin_and_skips_a_nan(name):
    params = make_params(SHAPES, torch.float32)
    options = {"lr": 0.5, "weight_decay": 0.01}
    optimizer, twin = (
        KINDS[name](params, compile=True, **options),
        KINDS[name].twin(params, **options),
    )
    calls = fused_calls()
    before = drive(optimizer, range(10), twin)
    assert fused_calls() > calls
    assert_follows(params, twin, 1e-5)

    params[2].grad[-1] = torch.nan
    optimizer.step()
    assert flat(params)[-1] == before[-1]
    assert optimizer.statistics()["skipped_steps"] == 1


def test_the_fused_step_keeps_what_bf16_rounds_away():
    optimizers = [
        KINDS["cocob"](make_params([(5003,)], torch.bfloat16), lr=0.01, compile=compile)
        for compile in (True, False)
    ]
    for optimizer in optimizers:
        drive(optimizer, range(10))
    fused, unfused = (
        param.float() + state["residual"] for o in optimizers for param, state in o.state.items()
    )
    torch.testing.assert_close(fused, unfused)


@pytest.mark.parametrize("name", DEFAULT_KINDS)
def test_nothing_compiles_again_for_new_shapes_or_options(name):
    drive(KINDS[name](make_params([(9000,), (90, 99)], torch.float32), compile=True), [0])
    shapes = [(1,), (0,), (100,), (128, 128, 3, 3), (300_007,), (2, 2100)]
    with torch.compiler.set_stance("fail_on_recompile"):
        for count in range(1, len(shapes) + 1):
            params = make_params(shapes[:count], torch.float32)
            optimizer = KINDS[name](params, compile=True, weight_decay=count / 100)
            for lr in 0, 0.3, 1:
                optimizer.param_groups[0]["lr"] = lr
                drive(optimizer, [0])
            # DDP's gradients are views into one bucket.
            bucket = gradient(params, 1).split([param.numel() for param in params])
            for param, view in zip(params, bucket, strict=True):
                param.grad = view.view_as(param)
            optimizer.step()


@pytest.mark.parametrize("name", DEFAULT_KINDS)
@pytest.mark.parametrize(("compile", "limit"), [(True, 1000), (False, 2**21)])
def test_a_step_makes_no_large_temporary(name, compile, limit):
    """Compiled, this shows that the rule is still one loop: a second would need a buffer."""
    optimizer = KINDS[name](make_params([(2**21,)], torch.float32), compile=compile)
    drive(optimizer, [0])
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        optimizer.step()
    events = profiler.profiler.kineto_results.events()
    assert 0 < max(event.nbytes() for event in events if event.name() == "[memory]") <= limit


@pytest.mark.parametrize("duplicate", [through_file, deep_copied])
def test_by_default_a_long_run_fuses_and_resumes_bit_for_bit(monkeypatch, duplicate):
    monkeypatch.setattr(base, "_LONG_RUN", 5 * 5000)
    original = KINDS["recursive"](make_params([(5000,)], torch.float32))
    calls = fused_calls()
    drive(original, range(4))
    assert fused_calls() == calls
    duplicated = duplicate(KINDS["recursive"], original)
    assert torch.equal(drive(duplicated, range(4, 9)), drive(original, range(4, 9)))
    assert fused_calls() > calls


def test_by_default_a_large_model_fuses_at_once():
    calls = fused_calls()
    drive(KINDS["cocob"](make_params([(5_000_000,)], torch.float32)), [0])
    assert fused_calls() > calls


def test_a_step_inside_a_compiled_function_is_the_same_step():
    params = make_params()
    optimizer, twin = KINDS["recursive"](params), KINDS["recursive"].twin(params)
    compiled = torch.compile(lambda: optimizer.step(), backend="eager")
    for step in range(3):
        set_gradients(params, gradient(params, step))
        compiled()
        twin.step(gradient(params, step))
    assert_follows(params, twin)


def test_it_trains_without_a_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    params = make_params([(5000,)])
    twin, calls = KINDS["recursive"].twin(params), fused_calls()
    drive(KINDS["recursive"](params, compile=True), range(3), twin)
    assert_follows(params, twin)
    assert fused_calls() == calls


def test_it_warns_and_trains_with_a_broken_compiler(tmp_path):
    code = (
        "import torch; from coinbet.optim import COCOB; x = torch.zeros(5000);"
        "x.grad = torch.ones(5000); COCOB([x], compile=True).step(); print(x.mean().item())"
    )
    environment = {**os.environ, "CXX": "false", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    )
    assert float(run.stdout) == pytest.approx(-0.01)
    assert "runs unfused" in run.stderr
