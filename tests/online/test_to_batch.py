"""The streaming rules, against their definitions computed from every round's model."""

import math
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coinbet.online import to_batch
from coinbet.online.domains import Space
from coinbet.online.learners import GradientDescent
from coinbet.online.losses import Hinge
from tests.online.properties import generators, quick


def noisy_examples(random, rounds, noise):
    features = random.normal(size=(rounds, 3))
    flips = np.where(random.random(rounds) < noise, -1, 1)
    return Hinge(features, flips * np.sign(features @ [1, -2, 0.5]))


def every_round(examples):
    """Each round's model, the rounds that it had survived, and its errors; then the last model."""
    x, age, rounds = np.zeros(3), 0, []
    for row, label in zip(examples.features, examples.targets, strict=True):
        margin = label * row @ x
        rounds.append((x, age, margin <= 0))
        x, age = (x + label * row, 0) if margin < 1 else (x, age + 1)
    return *map(np.array, zip(*rounds, strict=True)), x


@quick(15)
@given(generators, st.sampled_from([1, 2, 50, 400]), st.sampled_from([0, 0.05, 0.3]))
def test_the_rules_give_what_their_definitions_do(random, rounds, noise):
    examples, validation = noisy_examples(random, rounds, noise), noisy_examples(random, 30, 0)
    models, ages, errors, final = every_round(examples)
    cutoff = to_batch.CutoffAverage(delta=0.1)
    rules = [
        to_batch.Last(),
        to_batch.LongestSurvivor(),
        to_batch.BestOnValidation(validation),
        to_batch.Average(),
        cutoff,
    ]
    last, survivor, best, average, cut = to_batch.convert(
        GradientDescent(Space(3), 1), examples, rules
    )
    np.testing.assert_allclose(last, final)
    np.testing.assert_allclose(survivor, models[ages == ages.max()][-1])
    assert validation(best) == pytest.approx(min(map(validation, [*models, final])))
    np.testing.assert_allclose(average, models.mean(axis=0))

    bounds, log = [], math.log(rounds / 0.1)
    for k in range(ages.max() + 1):
        B, L = np.sum(ages >= k), errors[ages >= k].mean()
        bounds.append(L + math.sqrt(2 * log * L / B) + 7 * log / B)
        np.testing.assert_allclose(cutoff.model(k), models[ages >= k].mean(axis=0))
    np.testing.assert_allclose(cutoff.risk_bounds(), bounds)
    np.testing.assert_allclose(cut, cutoff.model(np.argmin(bounds)))


def test_the_cutoff_leaves_out_a_bad_start():
    rule = to_batch.CutoffAverage()
    for _ in range(500):
        rule.add(to_batch.Life(np.array([-9.0]), 2, erred=True))
    rule.add(to_batch.Life(np.array([1.0]), 3000, erred=False))
    assert (rule.cutoff, rule.model().tolist()) == (2, [1])
    with pytest.raises(ValueError, match="from 0 to 2999"):
        rule.model(3000)


def test_a_random_model_is_drawn_by_its_rounds():
    random, drawn = np.random.default_rng(0), []
    for _ in range(4000):
        rule = to_batch.RandomRound(random)
        for model, survival in enumerate([1, 6, 3, 0]):
            rule.add(to_batch.Life(model, survival, erred=False))
        drawn.append(rule.model())
    assert np.bincount(drawn) / 4000 == pytest.approx([0.1, 0.6, 0.3], abs=0.025)


def test_the_models_are_not_kept():
    random, seen, most_alive = np.random.default_rng(0), [], 0

    def watch(model):
        nonlocal most_alive
        seen.append(weakref.ref(model))
        most_alive = max(most_alive, sum(reference() is not None for reference in seen))
        return random.random()

    cutoff = to_batch.CutoffAverage()
    rules = [to_batch.Last(), to_batch.LongestSurvivor(), to_batch.BestOnValidation(watch)]
    rules += [to_batch.RandomRound(random), to_batch.Average(), cutoff]
    to_batch.convert(GradientDescent(Space(3), 1), noisy_examples(random, 1000, 0.3), rules)
    assert len(seen) > 500
    assert most_alive <= 5
    assert len(cutoff.sums) <= math.sqrt(2 * 1000)
