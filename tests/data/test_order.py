import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coinbet.data.base import DataModule, Description
from coinbet.data.draws import Selection, mix, shuffled
from coinbet.data.splits import held_out
from coinbet.errors import UserError


class Numbers(DataModule):
    def prepare(self):
        return Description({"train": 50, "validation": 23}, "numbers")

    def batch(self, selection):
        return {"indices": selection.indices}


def planned(processes=1, seed=0, **batching):
    data = Numbers(**{"batch_size": 12, **batching})
    data.plan(seed, processes)
    return data


def stream(data, steps, rank=0):
    passes = list(data.training_passes(steps, rank))
    return np.concatenate([np.stack([part.indices, part.keys % 997], 1) for part in passes])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(size=st.integers(1, 3000), key=st.integers(0, 2**32))
def test_shuffling_is_a_permutation(size, key):
    assert sorted(shuffled(np.arange(size), size, key)) == list(range(size))


def test_shuffling_sends_a_place_anywhere_alike():
    counts = np.bincount(shuffled(np.zeros(50_000, np.int64), 100, mix(np.arange(50_000))))
    assert counts.min() > 400 and counts.max() < 600


def test_draws_are_uniform_and_unrelated_between_purposes():
    selection = Selection("train", np.arange(4000), mix(np.arange(4000)))
    draws = np.hstack([selection.uniform("one", 3), selection.uniform("two", 3)])
    assert np.abs(draws.mean(0) - 0.5).max() < 0.02
    assert np.abs(np.corrcoef(draws.T) - np.eye(6)).max() < 0.06


def test_each_epoch_sees_each_example_once_in_a_new_order():
    epochs = stream(planned(), range(25))[:, 0].reshape(6, 50)
    assert (np.sort(epochs) == np.arange(50)).all()
    assert len({tuple(epoch) for epoch in epochs}) == 6


def test_order_depends_on_the_seed_and_not_on_the_first_step():
    whole = stream(planned(), range(700))
    assert (stream(planned(), range(333, 700)) == whole[333 * 12 :]).all()
    assert (stream(planned(seed=1), range(700)) != whole).mean() > 0.9


def test_devices_and_accumulation_share_out_the_same_global_batch():
    split = planned(processes=2, device_batch_size=4)
    assert (split.layout.accumulation, split.layout.pass_size) == (2, 3)
    shares = [stream(split, range(7, 8), rank) for rank in range(2)]
    assert (np.concatenate(shares) == stream(planned(), range(7, 8))).all()


@pytest.mark.parametrize("processes", [1, 2, 3, 12])
def test_evaluation_counts_each_example_once(processes):
    data = planned(processes)
    loaders = [data.evaluation_loader("validation", rank, None) for rank in range(processes)]
    seen = [int(index) for loader in loaders for batch in loader for index in batch["indices"]]
    assert sorted(seen) == list(range(23))


def test_a_batch_that_devices_cannot_share_is_refused():
    with pytest.raises(UserError, match=r"batch_size=12 does not divide among 5"):
        planned(processes=5)


def test_a_data_module_pickles_without_its_trainer():
    data = planned()
    data.trainer = lambda: "this cannot be pickled"
    assert pickle.loads(pickle.dumps(data)).layout == data.layout


def test_the_holdout_is_a_twentieth_up_to_its_limit_and_spread_out():
    assert len(held_out(1000, most=10_000)) == 50
    chosen = held_out(10**9, most=1000)
    assert len(set(chosen)) == 1000
    assert 0.45 < chosen.mean() / 10**9 < 0.55
