"""What Wager promises beyond the contract."""

import copy
import warnings

import pytest
import torch
from torch import nn

from coinbet.optim import Wager
from tests.optim.helpers import Kind, assert_follows, drive, flat, make_params

# Outer, vector, hidden in two shapes and both orientations, outer.
SHAPES = [(6, 4), (6,), (9, 6), (6, 9), (8, 2, 2, 2), (3, 8)]


@pytest.mark.parametrize("total_steps", [100, None])
def test_all_three_roles_follow_the_twin_to_the_end(total_steps):
    kind = Kind("Wager", {"total_steps": total_steps, "initial_wealth": 0.01, "weight_decay": 0.1})
    params = make_params(SHAPES)
    params[2].data = params[2].data.T.contiguous().T
    params[4].data = params[4].data.contiguous(memory_format=torch.channels_last)
    optimizer, twin = kind(params), kind.twin(params)
    for step in range(total_steps or 130):
        # A bowl, so that the bettors meet gains and losses.
        g = flat(params) + torch.randn(len(twin.x), generator=torch.Generator().manual_seed(step))
        for param, part in zip(params, twin.split(g), strict=True):
            param.grad = part.view(param.shape)
        optimizer.step()
        twin.step(g)
    assert_follows(params, twin, 1e-8)
    for role, bettor in twin.bettors.items():
        assert bettor.n > 0
        assert optimizer.statistics()[f"{role}_wealth"].item() == pytest.approx(bettor.W)
    assert optimizer.statistics()["wealth"].item() == pytest.approx(twin.bettors["hidden"].W)


def fit(optimizer_for, steps=200, loss_scale=1.0):
    """The loss with which a small network imitates another."""
    torch.manual_seed(0)
    teacher, student = (
        nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 4))
        for _ in range(2)
    )

    def loss(count):
        inputs = 2 * torch.randn(count, 8)
        return (student(inputs) - 5 * teacher(inputs).detach()).square().mean()

    optimizer = optimizer_for(student.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        (loss_scale * loss(32)).backward()
        optimizer.step()
    return loss(2000).item()


def test_it_learns_like_a_tuned_adam_whatever_its_initial_wealth_and_the_scale_of_the_loss():
    adam = fit(lambda params: torch.optim.Adam(params, 1e-2))  # 0.03, from about 1
    for wealth, scale in (1e-9, 1.0), (1e-6, 1e6), (1e-3, 1e-3):
        assert fit(lambda p, wealth=wealth: Wager(p, 200, wealth), loss_scale=scale) < 2 * adam


def test_the_search_ends_alike_from_far_too_little_wealth_and_far_too_much():
    found = []
    for wealth in 1e-12, 1e-6, 1e3:
        optimizer = Wager(params := make_params([(50,)]), initial_wealth=wealth)
        start = flat(params)
        while not optimizer.state[params[0]].get("vector_reversals"):
            params[0].grad = (params[0].detach() - start - 0.1).sign()
            optimizer.step()
        found.append(optimizer.statistics()["wealth"].item())
    assert min(found) > 0.01 and max(found) < 1  # the minimum is 0.1 away


def test_wealth_waits_while_lr_is_zero():
    """Its gradients go on agreeing only because nothing moves."""
    optimizer = Wager(make_params(SHAPES), lr=0)
    drive(optimizer, [0] * 10)
    assert optimizer.statistics()["wealth"] == 1e-6


def test_past_total_steps_it_stands_still_and_says_so():
    optimizer = Wager(make_params(SHAPES), total_steps=5, initial_wealth=0.01)
    with warnings.catch_warnings(action="error"):
        before, end = drive(optimizer, range(4)), drive(optimizer, [4])
    with pytest.warns(UserWarning, match="past total_steps=5"):
        assert torch.equal(drive(optimizer, range(5, 8)), end)
    assert not torch.equal(before, end)


@pytest.mark.parametrize("useless", [0.0, torch.nan])
def test_skipped_steps_put_off_the_end_and_its_warning(useless):
    optimizer = Wager(params := make_params(SHAPES), total_steps=5, initial_wealth=0.01)
    for param in params:
        param.grad = torch.full_like(param, useless)
    for _ in range(3):
        optimizer.step()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Wager is past")
        assert not torch.equal(drive(optimizer, range(4)), drive(optimizer, [4]))
    with pytest.warns(UserWarning, match="past total_steps=5"):
        drive(optimizer, [5])


@pytest.mark.parametrize("steps", [8, 20, 60])
def test_a_run_too_short_for_its_search_keeps_what_it_has_learned(steps):
    weights = nn.Parameter(torch.zeros(3))
    optimizer, distances = Wager([weights], total_steps=steps), []
    for _ in range(steps):
        weights.grad = -torch.ones(3)  # never a reversal
        optimizer.step()
        distances.append(weights[0].item())
    assert distances[-1] == max(distances) > 0


def test_one_step_is_a_whole_run():
    optimizer = Wager(params := make_params(SHAPES), total_steps=1)
    assert (flat(params) != drive(optimizer, [0])).all()


def test_a_parameter_keeps_its_role_when_a_group_is_added():
    params = make_params(SHAPES)
    optimizer = Wager(params[:3])
    drive(optimizer, [0])
    optimizer.add_param_group({"params": params[3:]})
    for each in optimizer, copy.deepcopy(optimizer):
        drive(each, [1])
        roles = [state["role"] for state in each.state_dict()["state"].values()]
        assert sorted(roles) == ["hidden"] * 2 + ["outer"] * 3 + ["vector"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("total_steps", 0),
        ("total_steps", 1e-3),  # a learning rate, out of habit
        ("total_steps", True),
        ("initial_wealth", 0),
        ("hidden", "yes"),
    ],
)
def test_bad_arguments_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        Wager(make_params(), **{name: value})
    with pytest.raises(ValueError, match=f"^{name} must"):
        Wager([{"params": make_params(), name: value}])
