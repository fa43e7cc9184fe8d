"""Every way of saving an optimizer continues bit for bit."""

import copy
import io
import pickle

import pytest
import torch

from tests.optim.helpers import KINDS, drive, make_params, params_of


def through_file(kind, optimizer):
    buffer = io.BytesIO()
    torch.save(optimizer.state_dict(), buffer)
    fresh = kind(copy.deepcopy(params_of(optimizer)))
    fresh.load_state_dict(torch.load(io.BytesIO(buffer.getvalue()), weights_only=True))
    return fresh


def in_memory(kind, optimizer):
    fresh = kind(copy.deepcopy(params_of(optimizer)))
    drive(fresh, [50])  # state that loading must replace
    for param, source in zip(params_of(fresh), params_of(optimizer), strict=True):
        param.data.copy_(source)
    fresh.load_state_dict(optimizer.state_dict())
    return fresh


def deep_copied(kind, optimizer):
    return copy.deepcopy(optimizer)


def pickled(kind, optimizer):
    return pickle.loads(pickle.dumps(optimizer))


@pytest.mark.parametrize("duplicate", [through_file, in_memory, deep_copied, pickled])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_copy_continues_bit_for_bit(kind, duplicate, dtype):
    original = kind(make_params(dtype=dtype), lr=0.5)
    drive(original, range(4))
    drive(original, range(4, 8), absent=[0])
    duplicated = duplicate(kind, original)
    assert duplicated.statistics() == original.statistics()
    assert torch.equal(drive(duplicated, range(8, 16)), drive(original, range(8, 16)))
    assert duplicated.statistics() == original.statistics()


def test_large_state_is_not_shared_with_its_source(kind):
    original = kind(make_params([(140_000,)], torch.float32))
    drive(original, [0])
    duplicated = in_memory(kind, original)
    assert torch.equal(drive(duplicated, [1, 2]), drive(original, [1, 2]))


def test_state_may_be_moved_between_steps(kind):
    """As Lightning and offloading do. What they leave behind must not be used again."""
    moved, plain = kind(make_params()), kind(make_params())
    for step in range(4):
        assert torch.equal(drive(moved, [step]), drive(plain, [step]))
        for state in moved.state.values():
            old = state[kind.state_name]
            state[kind.state_name] = old.clone()
            old.fill_(torch.nan)


def test_a_pickle_holds_packed_state_once(kind):
    optimizer = kind(make_params([(1000,)] * 20, torch.float32))
    drive(optimizer, [0])
    assert len(pickle.dumps(optimizer)) < 40 * 20_000


def test_the_state_of_another_optimizer_or_model_is_refused(kind):
    optimizer = kind(make_params([(3,)]))
    for other, message in [
        (torch.optim.Adam(make_params([(3,)])), "not a state of"),
        (kind(make_params([(4,)])), "of shape"),
    ]:
        drive(other, [0])
        with pytest.raises(ValueError, match=message):
            optimizer.load_state_dict(other.state_dict())
        assert not optimizer.state


COMMON = "step history wealth step_size skipped_steps "
RECURSIVE = COMMON + "max_gradient max_norm staked_wealth square_sum "
WAGER = (
    COMMON
    + "momentum path role staked_wealth played_steps "
    + " ".join(
        f"{role}_{name}"
        for role in ("hidden", "outer", "vector")
        for name in ("wealth", "outcome", "outcome_norm", "reversals")
    )
)
FORMAT = {
    "cocob": COMMON + "max_gradient absolute_sum reward negative_sum",
    "recursive": RECURSIVE + "reward gradient_sum fraction",
    "recursive-ons": RECURSIVE + "inner_wealth inner_fraction",
    "recursive-average": RECURSIVE + "reward gradient_sum average square_norms",
    "wager": WAGER,
    "wager-open": WAGER + " mean_square",
}


@pytest.mark.parametrize("name", KINDS)
def test_the_saved_names_do_not_change(name):
    """Old checkpoints must keep loading: a change here needs a conversion on load."""
    optimizer = KINDS[name](make_params())
    drive(optimizer, [0])
    assert set(optimizer.state_dict()["state"][0]) == set(FORMAT[name].split())
