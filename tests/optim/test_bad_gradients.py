"""Zero, infinite and extreme gradients."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.optim.helpers import (
    KINDS,
    drive,
    flat,
    gradient,
    make_params,
    set_gradients,
    state_tensors,
)

DTYPES = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


def assert_sound(optimizer, params):
    assert all(tensor.isfinite().all() for tensor in [*params, *state_tensors(optimizer)])
    assert optimizer.statistics()["wealth"] > 0


@pytest.mark.parametrize("bad", [math.inf, -math.inf, math.nan])
@pytest.mark.parametrize("when", [0, 5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_bad_gradient_is_counted_and_leaves_no_trace(kind, bad, when, dtype):
    clean, hit = (kind(make_params(dtype=dtype), weight_decay=0.01) for _ in range(2))
    for optimizer in clean, hit:
        drive(optimizer, range(when))
        drive(optimizer, range(when), absent=[0])  # it returns on the very step that is bad
    params = hit.param_groups[0]["params"]
    set_gradients(params, gradient(params, 99).index_fill(0, torch.tensor(0), bad))
    hit.step()
    assert_sound(hit, params)

    # COCOB's other coordinates have taken one more step, as they may.
    compared = slice(1 if kind.name == "COCOB" else None)
    expected, seen = (drive(optimizer, range(10, 15))[compared] for optimizer in (clean, hit))
    torch.testing.assert_close(seen, expected)
    assert hit.statistics()["skipped_steps"] == 1
    assert clean.statistics()["skipped_steps"] == 0


def test_zero_gradients_at_the_start_change_nothing(kind):
    params = make_params()
    start, optimizer = flat(params), kind(params)
    for _ in range(3):
        set_gradients(params, torch.zeros_like(start))
        optimizer.step()
    assert torch.equal(flat(params), start)
    assert torch.equal(drive(optimizer, range(10)), drive(kind(make_params()), range(10)))
    assert optimizer.statistics()["skipped_steps"] == 0


def test_a_zero_gradient_later_moves_nothing(kind):
    optimizer = kind(params := make_params(dtype=torch.float32))
    before = drive(optimizer, range(10))
    optimizer.zero_grad(set_to_none=False)
    optimizer.step()
    assert torch.equal(flat(params), before)


numbers = st.builds(
    lambda sign, exponent: sign * 10.0**exponent, st.sampled_from([-1, 0, 1]), st.floats(-30, 30)
)
spells = st.tuples(st.lists(numbers, min_size=3, max_size=3), st.integers(1, 8))


@pytest.mark.parametrize("name", KINDS)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(spells=st.lists(spells, min_size=1, max_size=8), dtype=st.sampled_from(DTYPES[:3]))
def test_any_finite_gradients_keep_everything_finite(name, spells, dtype):
    params = make_params([(3,)], dtype)
    optimizer = KINDS[name](params)
    for values, repeats in spells:
        set_gradients(params, torch.tensor(values, dtype=torch.float64))
        for _ in range(repeats):
            optimizer.step()
        assert_sound(optimizer, params)


@pytest.mark.parametrize(
    ("dtype", "size"), [(torch.float32, 1e-3), (torch.float32, 1e14), (torch.float16, 1.0)]
)
def test_wealth_grows_under_a_constant_gradient_until_it_would_overflow(kind, dtype, size):
    params = make_params([(2,)], dtype)
    optimizer = kind(params)
    set_gradients(params, torch.full((2,), size))
    for _ in range(400):
        optimizer.step()
    assert_sound(optimizer, params)
    # Wager caps its wealth, and goes on.
    assert optimizer.statistics()["skipped_steps"] > 0 or kind.name == "Wager"
    reached = flat(params)
    assert reached.max() < -math.sqrt(torch.finfo(dtype).max)

    set_gradients(params, torch.full((2,), -size))  # and it is not stuck there
    for _ in range(20 if kind.name == "Wager" else 1):  # its momentum has to turn first
        optimizer.step()
    assert (flat(params) > reached).all()
