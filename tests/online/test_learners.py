"""What the learners play, against closed forms, each other, PyTorch and Vowpal Wabbit."""

import numpy as np
import pytest
import scipy.linalg
import torch
import vowpalwabbit
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from coinbet.online import learners
from coinbet.online.domains import Ball, Box, Simplex, Space
from coinbet.online.learners.adagrad import MAX_FULL_DIMENSION
from coinbet.online.losses import Absolute, Squared
from coinbet.online.sweep import SLOPE, AdaGradSweep, GradientDescentSweep, PiSTOLSweep
from coinbet.optim import COCOB, Recursive
from tests.online.properties import dimensions, domains, generators, quick

any_domain = domains | st.builds(Space, dimensions)
rates = st.sampled_from([0.01, 1.0, 20.0])


def points(learner, gradients):
    """The point after each gradient."""
    found = []
    for g in np.array(gradients, float):
        learner.update(g)
        found.append(learner.predict())
    return np.array(found)


def assert_same_points(first, second, gradients, tolerance=1e-9):
    np.testing.assert_allclose(points(first, gradients), points(second, gradients), atol=tolerance)


@quick(20)
@given(any_domain, generators, rates)
def test_euclidean_mirror_descent_is_gradient_descent(domain, random, rate):
    mirror = learners.MirrorDescent(learners.Euclidean(domain), rate)
    gradients = random.normal(size=(30, domain.dimension))
    assert_same_points(mirror, learners.GradientDescent(domain, rate), gradients)


@quick(20)
@given(any_domain, generators, rates)
def test_adams_limit_is_adagrad(domain, random, rate):
    adam = learners.Adam(domain, rate, betas=(0, 1 - 1e-9), epsilon=1e-12, decay=True)
    gradients = random.normal(size=(30, domain.dimension))
    assert_same_points(adam, learners.DiagonalAdaGrad(domain, rate), gradients, 1e-5 * rate)


@pytest.mark.parametrize("kind", [learners.MirrorDescent, learners.RegularisedLeader])
def test_the_entropic_learners_are_exponential_weights_even_past_underflow(kind):
    gradients = np.array([[1, 0, 0.5]] * 5 + [[-1, 0, -0.4]] * 6)
    found = points(kind(learners.Entropic(Simplex(3)), 300), gradients)
    np.testing.assert_allclose(found, softmax(-300 * gradients.cumsum(axis=0), axis=1), atol=1e-9)


def test_the_regularised_leader_remembers_what_mirror_descent_projects_away():
    euclidean, gradients = learners.Euclidean(Box(1)), [[-3], [1]]
    assert points(learners.RegularisedLeader(euclidean, 1), gradients).tolist() == [[1], [1]]
    assert points(learners.MirrorDescent(euclidean, 1), gradients).tolist() == [[1], [0]]


def test_the_leader_follows_the_losses_and_not_their_gradients():
    leader = learners.FollowTheLeader(Space(1))
    for loss, mean in zip(Squared(np.ones((3, 1)), [4, 0, 11]), [4, 2, 5], strict=True):
        leader.observe(loss)
        assert leader.predict() == pytest.approx([mean], abs=1e-6)


@pytest.mark.parametrize("domain", [Ball(3), Box(3), Simplex(3)])
@pytest.mark.parametrize("full", [False, True])
def test_adagrad_steps_and_projects_in_its_own_norm(domain, full):
    gradients = np.random.default_rng(0).normal(1, [1, 5, 0.2], size=(12, 3))
    kind = learners.FullAdaGrad if full else learners.DiagonalAdaGrad
    found, x = points(kind(domain, 2, delta=0.1), gradients), domain.centre
    for t, g in enumerate(gradients):
        moments = gradients[: t + 1].T @ gradients[: t + 1] + 1e-12 * np.eye(3)
        H = scipy.linalg.sqrtm(moments if full else np.diag(moments.diagonal())) + 0.1 * np.eye(3)
        x = domain.project(x - 2 * np.linalg.solve(H, g), H)
        np.testing.assert_allclose(found[t], x, atol=1e-4)


def test_adam_is_pytorchs():
    theirs = learners.FromOptimizer(torch.optim.Adam, 4, lr=0.1)
    gradients = np.random.default_rng(0).normal(size=(30, 4))
    assert_same_points(learners.Adam(Space(4), 0.1), theirs, gradients)


def test_the_bettor_by_hand():
    found = points(learners.KrichevskyTrofimov(1), [[-1], [-1], [1]])
    assert found.ravel() == pytest.approx([1 / 2, 1.5 * 2 / 3, 0.5 * 1 / 4])


def test_the_optimizers_join_as_they_are():
    found = points(learners.FromOptimizer(COCOB, 1), [[0.1]] * 10)
    assert 1 + found[-1, 0] == pytest.approx(0.84528896)
    assert len(np.unique(found)) == 10  # Copies, not views of the weights.
    small, large = (
        points(learners.FromOptimizer(Recursive, 2, initial_wealth=wealth), [[1, -2]] * 5)
        for wealth in (1, 10)
    )
    assert small[-1, 0] < 0 < small[-1, 1]
    np.testing.assert_allclose(large, 10 * small)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: learners.FullAdaGrad(Space(MAX_FULL_DIMENSION + 1), 1), "at most 1000"),
        (lambda: learners.FullAdaGrad.tuned(Ball(10**9)), "at most 1000"),
        (lambda: learners.GradientDescent(Space(1), float("nan")), "rate"),
        (lambda: learners.GradientDescent.tuned(Space(1), 10), "bounded"),
        (lambda: learners.Entropic(Ball(2)), "Simplex"),
        (lambda: learners.Adam(Space(1), 1, betas=(0, 1)), "betas"),
        (lambda: learners.KrichevskyTrofimov(2).update(np.ones(2)), "length at most 1"),
        (lambda: AdaGradSweep(3, [1]).learn(np.ones((2, 2)), np.ones(2)), "2 × 3"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.fixture(scope="module")
def table():
    """Features of very different sizes: one often 0, one 0 for long, and a bias."""
    random = np.random.default_rng(0)
    features = random.normal(size=(300, 5)) * [1, 100, 0.01, 1, 1]
    features[random.random(300) < 0.5, 0] = features[:100, 3] = 0
    features[:, 4] = 1
    return Absolute(features, features @ [2, 0.03, 50, -1, 7] + random.normal(size=300))


def predictions(learner, table):
    found = []
    for loss in table:
        x = learner.predict(loss.features[0])
        found.append(loss.features[0] @ x)
        learner.update(SLOPE * loss.gradient(x))
    return np.array(found)


def test_pistol_predicts_what_vowpal_wabbit_does(table):
    theirs = vowpalwabbit.Workspace(
        "--quiet --pistol --loss_function quantile --min_prediction=-1e9 --max_prediction=1e9"
    )
    expected = []
    for row, target in zip(table.features, table.targets, strict=True):
        cells = " ".join(f"{i}:{value}" for i, value in enumerate(row[:-1]))  # It adds the bias.
        example = theirs.parse(f"{target} | {cells}")
        theirs.learn(example)
        expected.append(example.get_simplelabel_prediction())
        theirs.finish_example(example)
    theirs.finish()
    assert np.abs(expected).max() > 5
    np.testing.assert_allclose(predictions(learners.PiSTOL(5), table), expected, 1e-3, 1e-3)


def test_a_sweep_in_pieces_is_each_learner_run_alone(table):
    space, grid = Space(5), np.geomspace(1e-4, 10, 11)  # Not a whole number of SIMD vectors.
    for sweep, alone in (
        (PiSTOLSweep(5), [learners.PiSTOL(5)]),
        (AdaGradSweep(5, grid), [learners.DiagonalAdaGrad(space, rate) for rate in grid]),
        (GradientDescentSweep(5, grid), [learners.GradientDescent(space, rate) for rate in grid]),
        (
            GradientDescentSweep(5, grid, decay=True),
            [learners.GradientDescent(space, rate, decay=True) for rate in grid],
        ),
    ):
        for piece in (table[:70], table[70:]):
            sweep.learn(piece.features, piece.targets)
        expected = [np.abs(predictions(one, table) - table.targets).mean() for one in alone]
        np.testing.assert_allclose(sweep.progressive_loss, expected, 1e-9)
        np.testing.assert_allclose(sweep.x.T, [one.x for one in alone], 1e-9)
