from concurrent.futures import ThreadPoolExecutor, TimeoutError
from contextlib import ExitStack

import pytest

from coinbet.errors import UserError
from coinbet.runs.sweep.cards import cards_needed, claim, visible_cards


@pytest.mark.parametrize(
    ("listed", "cards"),
    [("3, 1", ["3", "1"]), ("", []), ("-1", []), ("2,-1,0", ["2"]), ("GPU-8f", ["GPU-8f"])],
)
def test_cuda_visible_devices_is_respected(monkeypatch, listed, cards):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert visible_cards({"accelerator": "auto"}) == cards
    assert visible_cards({"accelerator": "cpu"}) == []


def test_jobs_spread_before_they_pack_and_then_wait():
    def claim_both():
        with claim(["a", "b"], needed=2, jobs_per_card=2) as cards:
            return cards

    with ThreadPoolExecutor() as pool:
        with ExitStack() as jobs:
            taken = [jobs.enter_context(claim(["a", "b"], 1, 2)) for _ in range(3)]
            assert taken == [["a"], ["b"], ["a"]]
            waiting = pool.submit(claim_both)
            with pytest.raises(TimeoutError):
                waiting.result(timeout=0.5)
        assert sorted(waiting.result(timeout=60)) == ["a", "b"]


def test_a_job_that_could_never_be_placed_is_refused():
    with pytest.raises(UserError, match="2 GPUs are visible"):
        cards_needed({"devices": 3}, ["0", "1"])
