"""The arithmetic: recorded trajectories, the reference twin and known values."""

import json
from pathlib import Path

import pytest
import torch
from torch import nn

from coinbet.optim import COCOB, Recursive
from tests.optim.helpers import (
    KINDS,
    Kind,
    assert_follows,
    drive,
    flat,
    gradient,
    make_params,
    set_gradients,
)

GOLDEN = Path(__file__).parents[3] / "shared" / "golden" / "trajectories.json"


@pytest.mark.skipif(not GOLDEN.exists(), reason="the recorded trajectories are not here")
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-3)])
def test_golden_trajectories(dtype, tolerance, compile):
    for case in json.loads(GOLDEN.read_text()):
        if case["name"] == "recursive_at_the_bound" and dtype != torch.float64:
            continue
        params = make_params(case["shapes"], dtype)
        nn.utils.vector_to_parameters(torch.tensor(case["start"], dtype=dtype), params)
        # Ten weights alone would not be fused. Zero gradients add nothing to any sum.
        ballast = nn.Parameter(torch.zeros(5000, dtype=dtype))
        ballast.grad = torch.zeros_like(ballast)
        optimizer = Kind(case["optimizer"], case["kwargs"])([*params, ballast], compile=compile)
        seen = {}
        for step, g in enumerate(case["gradients"], start=1):
            set_gradients(params, torch.tensor(g, dtype=dtype))
            optimizer.step()
            seen[str(step)] = flat(params).tolist()
        for step, expected in case["expected"].items():
            assert seen[step] == pytest.approx(expected, rel=0, abs=tolerance), (case["name"], step)


@pytest.mark.parametrize("options", [{}, {"lr": 0.3, "weight_decay": 0.01}])
def test_follows_the_twin(kind, options):
    params = make_params()
    twin = kind.twin(params, **options)
    drive(kind(params, **options), range(60), twin)
    assert_follows(params, twin)


@pytest.mark.parametrize("arguments", [{"eta": 1.0}, {"inner": "ons", "inner_wealth": 1.5}])
def test_fractions_beyond_the_bound_follow_the_twin(arguments):
    kind, params = Kind("Recursive", arguments), make_params([(3,)])
    optimizer, twin = kind(params), kind.twin(params)
    beyond = 0
    for step in range(60):
        g = gradient(params, step) * 0.1 + (1 if step < 30 else -1)
        set_gradients(params, g)
        optimizer.step()
        twin.step(g)
        beyond += bool(twin.vectors["v"].abs().max() > 0.5)
        torch.testing.assert_close(flat(params), twin.x, rtol=1e-9, atol=1e-9)
    assert beyond > 5


def test_large_tensors_in_pieces_and_several_packs_follow_the_twin(kind):
    params = make_params([(600_000,), (7,), *[(120_000,)] * 5])
    twin = kind.twin(params)
    drive(kind(params, compile=False), range(3), twin)
    assert_follows(params, twin)


def test_cocob_known_value():
    x = nn.Parameter(torch.tensor(1.0, dtype=torch.float64))
    optimizer = COCOB([x])
    for _ in range(10):
        x.grad = torch.full_like(x, 0.1)
        optimizer.step()
    assert x.item() == pytest.approx(0.84528896, abs=1e-8)


def test_wealth_statistics_are_those_of_the_twin():
    for name, wealth in [
        ("recursive", lambda twin: twin.W),
        ("cocob", lambda twin: (1 + twin.vectors["R"] / twin.vectors["L"]).mean()),
    ]:
        params = make_params()
        optimizer, twin = KINDS[name](params), KINDS[name].twin(params)
        drive(optimizer, range(30), twin)
        torch.testing.assert_close(optimizer.statistics()["wealth"], wealth(twin))


@pytest.mark.parametrize(
    ("constructor", "name", "value"),
    [
        (COCOB, "alpha", 0),
        (COCOB, "alpha", "100"),
        (COCOB, "lr", -1),
        (COCOB, "compile", "auto"),
        (Recursive, "initial_wealth", -1),
        (Recursive, "initial_wealth", float("inf")),
        (Recursive, "inner", "adam"),
        (Recursive, "inner_wealth", 0),
        (Recursive, "eta", float("nan")),
        (Recursive, "average", "false"),
        (Recursive, "weight_decay", -0.1),
    ],
)
def test_bad_arguments_are_refused_by_name(constructor, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        constructor(make_params(), **{name: value})


@pytest.mark.parametrize("option", [{"initial_wealth": 2}, {"inner": "ons"}, {"average": True}])
def test_a_group_cannot_change_what_all_share(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} applies to the whole optimizer"):
        Recursive([{"params": make_params(), **option}])
