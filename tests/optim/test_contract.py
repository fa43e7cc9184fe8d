"""What a training loop may assume of every optimizer of ours."""

import subprocess
import sys

import pytest
import torch
from torch import nn

from tests.optim.helpers import (
    assert_follows,
    drive,
    flat,
    gradient,
    make_params,
    set_gradients,
    state_tensors,
)


def test_import_loads_nothing_beyond_torch():
    code = (
        "import sys, torch; before = set(sys.modules); import coinbet.optim.registry;"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names == {"coinbet"}


def test_groups_have_their_own_lr_and_weight_decay(kind):
    a, b = make_params([(5,), (3,)])
    groups = [{"params": [a], "lr": 0.5}, {"params": []}, {"params": [b], "weight_decay": 0.1}]
    lr = torch.tensor([0.5] * 5 + [1] * 3, dtype=torch.float64)
    decay = torch.tensor([0] * 5 + [0.1] * 3, dtype=torch.float64)
    twin = kind.twin([a, b], lr=lr, weight_decay=decay)
    drive(kind([{"params": []}, *groups]), range(20), twin)
    assert_follows([a, b], twin)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_lr_zero_moves_nothing(kind, dtype):
    params = make_params(dtype=dtype)
    start = flat(params)
    assert torch.equal(drive(kind(params, lr=0, weight_decay=0.1), range(5)), start)


@pytest.mark.parametrize("lr", [1.0, torch.tensor(1.0, dtype=torch.float64)])
def test_schedulers_scale_the_step(kind, lr):
    params = make_params()
    optimizer, twin = kind(params, lr=lr * 1), kind.twin(params)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 10)
    for step in range(10):
        twin.lr = step / 10
        drive(optimizer, [step], twin)
        scheduler.step()
    assert_follows(params, twin)


def test_gradients_may_appear_late_vanish_and_return(kind):
    params = make_params()
    optimizer, twin = kind(params, weight_decay=0.01), kind.twin(params, weight_decay=0.01)
    for phase, absent in enumerate([(0,), (), (1, 3), (0, 1), (), (2,), ()]):
        drive(optimizer, range(4 * phase, 4 * phase + 4), twin, absent)
        assert_follows(params, twin)


def test_a_group_may_be_added_late(kind):
    params = make_params()
    optimizer, twin = kind(params[:2]), kind.twin(params)
    early = torch.arange(len(twin.x)) < len(flat(params[:2]))
    for step in range(5):
        set_gradients(params, gradient(params, step))
        optimizer.step()
        twin.step(gradient(params, step), early)
    optimizer.add_param_group({"params": params[2:]})
    drive(optimizer, range(5, 10), twin)
    assert_follows(params, twin)


def test_frozen_parameters_get_no_state_and_no_decay(kind):
    params = make_params()
    frozen = params[0].requires_grad_(False)
    start, optimizer = frozen.clone(), kind(params, weight_decay=0.1)
    optimizer.step()  # no gradient at all yet
    assert not optimizer.state
    drive(optimizer, range(3), absent=[0])
    assert torch.equal(frozen, start)
    assert frozen not in optimizer.state


def test_a_tied_weight_listed_twice_steps_once(kind):
    (tied,), (plain,) = make_params([(5,)]), make_params([(5,)])
    with pytest.warns(UserWarning, match="duplicate"):
        optimizers = kind([tied, tied]), kind([plain])
    for step in range(5):
        for param, optimizer in zip((tied, plain), optimizers, strict=True):
            set_gradients([param], gradient([param], step))
            optimizer.step()
    assert torch.equal(tied, plain)


def test_two_parameters_over_the_same_memory_both_move_it(kind):
    (first,) = make_params([(5,)])
    params = [first, nn.Parameter(first.data)]
    start, twin = flat([first]), kind.twin(params)
    drive(kind(params), range(5), twin)
    torch.testing.assert_close(flat([first]), twin.x.view(2, 5).sum(0) - start)


@pytest.mark.parametrize("channels", [2, 128])  # packed, and a block of its own
def test_memory_layout_does_not_matter(kind, channels):
    conv, wide = make_params([(channels, channels, 3, 3), (channels * channels * 9, 2)])
    params = [conv, nn.Parameter(wide.data[:, 0])]  # the second has gaps
    optimizer, twin = kind(params), kind.twin(params)
    for step, layout in enumerate([torch.channels_last] * 2 + [torch.contiguous_format]):
        conv.data = conv.data.contiguous(memory_format=layout)
        drive(optimizer, [step], twin)
        assert conv.is_contiguous(memory_format=layout)
    assert_follows(params, twin)


def test_weights_loaded_or_replaced_between_steps_stay(kind):
    params = make_params()
    optimizer, twin = kind(params), kind.twin(params)
    for step in range(6):
        twin.x = gradient(params, 100 + step).double()
        if step % 2:
            nn.utils.vector_to_parameters(twin.x.clone(), params)
        else:
            for param, new in zip(params, twin.x.split([p.numel() for p in params]), strict=True):
                param.data.copy_(new.view_as(param))
        drive(optimizer, [step], twin)
        assert_follows(params, twin)


def test_dtypes_may_differ_and_change_after_construction(kind):
    params = make_params(dtype=torch.float32)
    optimizer, twin = kind(params), kind.twin(params)
    for step, param in enumerate(params):
        param.grad, param.data = None, param.data.double()
        drive(optimizer, [step], twin)
        assert optimizer.state[param][kind.state_name].dtype == torch.float64
    assert_follows(params, twin, 1e-5)


def test_a_closure_is_run_with_gradients_and_its_loss_returned(kind):
    (x,) = make_params([(5,)])
    optimizer = kind([x])

    def closure():
        optimizer.zero_grad()
        loss = (x - 3).square().sum()
        loss.backward()
        return loss

    losses = [optimizer.step(closure).item() for _ in range(200)]
    assert min(losses) < losses[0] / 100


def test_gradients_are_never_changed(kind):
    params = make_params([(3,), (140_000,)], torch.float32)
    optimizer = kind(params, weight_decay=0.1)
    for g in gradient(params, 0), gradient(params, 1).index_fill(0, torch.tensor(5), torch.inf):
        set_gradients(params, g)
        optimizer.step()
        assert torch.equal(flat(param.grad for param in params), g)


def test_sparse_gradients_are_refused_before_anything_moves(kind):
    dense, table = make_params([(3,), (4, 2)])
    optimizer = kind([dense, table])
    before = drive(optimizer, [0])
    table.grad = table.grad.to_sparse()
    with pytest.raises(RuntimeError, match="sparse gradients"):
        optimizer.step()
    assert torch.equal(flat([dense, table]), before)


def test_bad_groups_are_refused_and_leave_no_trace(kind):
    optimizer = kind(make_params())
    with pytest.raises(ValueError, match="complex parameters"):
        optimizer.add_param_group({"params": make_params(dtype=torch.complex64)})
    with pytest.raises(ValueError, match="lr must"):
        optimizer.add_param_group({"params": make_params(), "lr": -1})
    assert len(optimizer.param_groups) == 1


def test_step_size_is_the_mean_move(kind):
    optimizer = kind(make_params(), lr=0.5)
    start = {name: value.item() for name, value in optimizer.statistics().items()}
    wealth = kind.arguments.get("initial_wealth", 1)
    assert start.items() >= {"wealth": wealth, "step_size": 0, "skipped_steps": 0}.items()
    before, after = drive(optimizer, range(5)), drive(optimizer, [5])
    torch.testing.assert_close(optimizer.statistics()["step_size"], (after - before).abs().mean())


def test_step_never_reads_a_value(kind):
    # A meta tensor has none, so anything that would wait for a GPU raises here.
    optimizer = kind(params := make_params(device="meta"))
    for step in range(2):
        set_gradients(params, gradient(params, step))
        optimizer.step()
    assert optimizer.statistics()["wealth"].is_meta


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_state_fits_its_budget(kind, dtype):
    optimizer = kind(make_params([(40, 25)], dtype))
    drive(optimizer, [0])
    vectors = [tensor for tensor in state_tensors(optimizer) if tensor.dim()]
    wager = 8 if kind.arguments.get("hidden") else 12
    budget = {"COCOB": 16, "Recursive": 20, "Wager": wager}[kind.name]
    budget += 4 if dtype == torch.bfloat16 else 0
    assert sum(tensor.nbytes for tensor in vectors) <= 1000 * budget
    assert {tensor.dtype for tensor in vectors} == {torch.float32}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_steps_below_the_resolution_of_16_bits_add_up(kind, dtype):
    half, full = (nn.Parameter(torch.full((8,), 64.0, dtype=d)) for d in (dtype, torch.float32))
    optimizers = kind([half], lr=0.01), kind([full], lr=0.01)
    resolution = 32 * torch.finfo(dtype).eps
    while 64 - full[0] < 2 * resolution:
        for param, optimizer in zip((half, full), optimizers, strict=True):
            param.grad = torch.ones_like(param)
            optimizer.step()
        assert torch.equal(half.float() + optimizers[0].state[half]["residual"], full)
    assert torch.equal(half, full.to(dtype))
