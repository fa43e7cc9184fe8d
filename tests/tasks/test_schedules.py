import pytest

from coinbet.tasks.schedules import Schedule


@pytest.mark.parametrize(
    ("arguments", "factors"),
    [
        ({}, [1, 1, 1, 1, 1, 1]),
        ({"warmup": 0.3, "decay": "linear"}, [0.5, 1, 1, 0.75, 0.5, 0.25]),
        ({"warmup": 0.3, "decay": "cosine"}, [0.5, 1, 1, 0.853553, 0.5, 0.146447]),
    ],
)
def test_factors(arguments, factors):
    schedule = Schedule(total_steps=6, **arguments)
    assert [schedule(step) for step in range(6)] == pytest.approx(factors, abs=1e-6)


def test_a_late_decay_takes_the_last_fifth_of_what_follows_the_warm_up():
    schedule = Schedule(total_steps=22, warmup=0.09, decay="late")
    assert [schedule(step) for step in range(23)] == pytest.approx(
        [0.5, *[1] * 18, 0.75, 0.5, 0.25, 0]
    )
