import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import QuantileRegressor

from coinbet.online.domains import Ball, Box, Simplex, Space
from coinbet.online.hindsight import best_point
from coinbet.online.losses import Absolute, Hinge, Linear, Squared
from tests.online.properties import domains, generators, quick


def inside(domain, x):
    if isinstance(domain, Simplex):
        return x.min() >= 0 and x.sum() == pytest.approx(1)
    return np.linalg.norm(x, 2 if isinstance(domain, Ball) else np.inf) <= domain.radius + 1e-9


def assert_least(domain, x, gradient, tolerance):
    """A convex function is least at x if no point of K lies downhill from there."""
    assert inside(domain, x)
    assert gradient @ (x - domain.minimise_linear(gradient)) <= tolerance


@quick(120)
@given(domains, generators, st.sampled_from([0, 1, 2]), st.sampled_from([1e-8, 1, 1e8]))
def test_a_projection_is_the_nearest_point_in_its_norm(domain, random, rank, scale):
    n = domain.dimension
    y = random.normal(size=n) * domain.diameter * random.choice([0.1, 1, 10])
    diagonal = 10 ** random.uniform(-4, 0, n)
    axes, _ = np.linalg.qr(random.normal(size=(n, n)))
    H = [1.0, diagonal, axes * diagonal @ axes.T][rank]
    x = domain.project(y, H * scale)
    gradient = H @ (x - y) if rank == 2 else H * (x - y)
    assert_least(domain, x, gradient, 1e-9 * domain.diameter**2)


@quick(15)
@given(domains, generators)
def test_the_solver_finds_the_least_squares_in_a_domain(domain, random):
    losses = Squared(random.normal(size=(20, domain.dimension)), random.normal(size=20))
    x = best_point(losses, domain)
    assert_least(domain, x, losses.gradient(x), 1e-3)


@quick(15)
@given(domains, generators, st.sampled_from([Linear, Absolute, Hinge]))
def test_no_sampled_point_beats_the_best(domain, random, kind):
    losses = kind(random.normal(size=(20, domain.dimension)), random.choice([-1, 1], 20))
    best = best_point(losses, domain)
    assert inside(domain, best)
    for size in np.geomspace(1e-3, 100, 60):
        other = domain.project(best + size * random.normal(size=domain.dimension))
        assert losses(best) <= losses(other) + 1e-6
        # Convexity, which holds only if `gradient` is one.
        assert losses(other) + losses.gradient(other) @ (best - other) <= losses(best) + 1e-9


def test_the_best_point_of_the_whole_space_is_median_regression():
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(41, 3)), random.standard_cauchy(41)
    fitted = QuantileRegressor(alpha=0, fit_intercept=False).fit(features, targets)
    found = best_point(Absolute(features, targets), Space(3))
    np.testing.assert_allclose(found, fitted.coef_, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@quick(8)
@given(generators, st.sampled_from([30, 31]))
def test_the_solver_copes_with_about_as_many_rounds_as_dimensions(random, rounds):
    truth = random.normal(size=30)
    features = random.normal(size=(rounds, 30))
    losses = Absolute(features, features @ truth)
    assert losses(best_point(losses, Space(30))) < 1e-4


def test_what_has_no_answer_is_refused():
    with pytest.raises(ValueError, match="no minimum"):
        best_point(Linear([[1.0]]), Space(1))
    with pytest.raises(ValueError, match="labels of -1 and 1"):
        Hinge(np.ones((2, 2)), [0, 1])
    with pytest.raises(ValueError, match="radius"):
        Box(2, -1)
    with pytest.raises(ValueError, match="one target a round"):
        Absolute(np.ones((3, 2)), np.ones((3, 1)))
