"""Each learner against its regret bound, with the textbook's form written out again here."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coinbet.online import learners, sequences
from coinbet.online.domains import Ball, Box, Simplex, Space, unit
from coinbet.online.game import play, play_against
from coinbet.online.hindsight import best_point
from coinbet.online.learners import pistol
from coinbet.online.losses import Linear
from tests.online.properties import dimensions, domains, generators, quick, simplices

T = 150


def turncoat(random, n):
    """Lures the learner one way and then turns round, which punishes a slow or a greedy one."""
    # A bettor's wealth doubles each round; past 2⁵³, its sum of losses would be rounding error.
    signs = (-1.0) ** (np.arange(T) // random.integers(10, 35))
    return Linear(np.outer(signs, unit(random.normal(size=n))))


FIXED = {
    "drifting": lambda random, n: sequences.drifting(random, T, n),
    "regression": lambda random, n: sequences.noisy_regression(random, T, random.normal(size=n)),
    "turncoat": turncoat,
}
ADAPTIVE = {"contrary": sequences.contrary, "orthogonal": sequences.orthogonal}
every_opponent = pytest.mark.parametrize("opponent", [*FIXED, *ADAPTIVE])


def game_of(learner, opponent, random):
    if opponent in ADAPTIVE:
        return play_against(learner, ADAPTIVE[opponent], T)
    return play(learner, FIXED[opponent](random, learner.domain.dimension))


def assert_bounded(learner, opponent, random, stated=lambda gradients: math.inf):
    game = game_of(learner, opponent, random)
    best = best_point(game.losses, learner.domain)
    bound = learner.regret_bound(game.gradients, best)
    assert game.regret_to(best) <= bound < math.inf
    assert bound <= stated(game.gradients) * (1 + 1e-9)


@every_opponent
@quick(4)
@given(domains, simplices, generators)
def test_regularised_learners(opponent, domain, simplex, random):
    corner = domain.minimise_linear(np.arange(1.0, domain.dimension + 1))
    for regulariser, D_R in (
        (learners.Euclidean(domain), np.linalg.norm(corner - domain.centre) / math.sqrt(2)),
        (learners.Entropic(simplex), math.sqrt(math.log(simplex.dimension))),
    ):
        for kind in (learners.RegularisedLeader, learners.MirrorDescent):
            learner = kind.tuned(regulariser, T)
            assert_bounded(learner, opponent, random, lambda _, D=D_R: 2 * D * math.sqrt(2 * T))


@every_opponent
@quick(4)
@given(domains, generators)
def test_gradient_descent(opponent, domain, random):
    tuned = learners.GradientDescent.tuned(domain, T)
    assert_bounded(tuned, opponent, random, lambda _: domain.diameter * math.sqrt(T))
    decaying = learners.GradientDescent(domain, domain.diameter, decay=True)
    assert_bounded(decaying, opponent, random, lambda _: 1.5 * domain.diameter * math.sqrt(T))


@every_opponent
@quick(4)
@given(domains, generators)
def test_adagrad(opponent, domain, random):
    def full(gradients):  # 2 D Tr(H), where n δ = 1 / (2D).
        squares = np.linalg.eigvalsh(gradients.T @ gradients).clip(0)
        return 2 * domain.diameter * np.sqrt(squares).sum() + 1

    def diagonal(gradients):
        return 2 * domain.width * np.sqrt((gradients**2).sum(axis=0)).sum() + 1

    assert_bounded(learners.FullAdaGrad.tuned(domain), opponent, random, full)
    assert_bounded(learners.DiagonalAdaGrad.tuned(domain), opponent, random, diagonal)


@every_opponent
@quick(5)
@given(dimensions, generators, st.sampled_from([0.01, 1, 100]))
def test_bettors_hold_at_every_distance_at_once(opponent, n, random, wealth):
    for learner in (learners.KrichevskyTrofimov(n, wealth), learners.PiSTOL(n, 2, wealth)):
        game = game_of(learner, opponent, random)
        for radius in (1e-3, 1, 1e3, 1e9):
            u = Ball(n, radius).minimise_linear(game.gradients.sum(axis=0))
            assert game.regret_to(u) <= learner.regret_bound(game.gradients, u) < math.inf


def least_winnings(rounds, size):
    """For each θ, the least that PiSTOL has won on any sequence of coins ±size that ends there."""
    won, A, theta = np.zeros(1), 0.0, np.zeros(1)
    for _ in range(rounds):
        x, _ = pistol.bet(1.0, A, theta, 1.0, pistol.ALPHA, pistol.BETA)
        won = np.minimum(np.append(won - size * x, np.inf), np.append(np.inf, won + size * x))
        A, theta = A + size, np.append(theta - size, theta[-1] + size)
    return won, theta


@pytest.mark.parametrize("rounds", [1, 3, 30, 500])
def test_pistol_holds_on_every_sequence_of_half_coins(rounds):
    won, theta = least_winnings(rounds, 0.5)
    learner = learners.PiSTOL(1)
    learner.predict()
    for u in [0, *np.geomspace(1e-2, 1e12, 40)]:
        bound = learner.regret_bound(np.full((rounds, 1), 0.5), np.array([u]))
        assert np.max(u * theta - won) <= bound < math.inf


def test_pistol_can_be_ruined_by_whole_coins_and_claims_no_bound_for_them():
    assert least_winnings(100, 1.0)[0].min() < -1e5
    learner = learners.PiSTOL(1)
    game = play(learner, sequences.alternating(5))
    assert learner.regret_bound(game.gradients, np.zeros(1)) == math.inf


@quick(10)
@given(st.integers(2, 200))
def test_the_leader_loses_every_round_after_the_first(rounds):
    game = play(learners.FollowTheLeader(Box(1)), sequences.alternating(rounds))
    assert game.suffered.tolist() == [0] + [1] * (rounds - 1)
    assert game.regret(Box(1)) == rounds - 0.5


def test_no_learner_beats_the_orthogonal_adversary():
    ball = Ball(3, radius=2)
    for learner in (learners.FollowTheLeader(ball), learners.FullAdaGrad.tuned(ball)):
        game = play_against(learner, sequences.orthogonal, 100)
        assert game.regret(ball) == pytest.approx(2 * math.sqrt(100))


def test_adam_and_unbounded_descent_claim_no_bound():
    for learner in (learners.Adam(Simplex(2), 1), learners.GradientDescent(Space(2), 1)):
        assert learner.regret_bound(np.ones((1, 2)), np.zeros(2)) == math.inf
