"""The learners that choose Recursive's betting fractions, one coordinate at a time.

Each plays an unbounded v, of which Recursive bets clip(v, ½), and then sees a gradient z.
"""

import math
from typing import Protocol

import torch
from torch import Tensor

from coinbet.optim.blocks import Tensors


class InnerLearner(Protocol):
    default_eta: float
    default_wealth: float

    def initial_state(self, inner_wealth: float) -> dict[str, float]: ...

    def fraction(self, state: Tensors, scalars: Tensors) -> Tensor:
        """The v that it plays in this state."""

    def learn(self, state: Tensors, z: Tensor, scalars: Tensors) -> Tensors:
        """The state after seeing z."""


class ScInOL:
    """Kempka, Kotłowski and Warmuth, "Adaptive Scale-Invariant Online Algorithms for Learning
    Linear Models", ICML 2019, as Recursive's authors adapted it::

        y = clip(z, m)
        m = max(m, |z|)
        R = R - v y,   Q = Q + y²,   S = S + y
        s = min(1 / sqrt(Q + m²), η / m)
        v = clip(-S s, 1) (s / 2) (R + inner_wealth m)
    """

    default_eta = 0.1
    default_wealth = 1.0

    def initial_state(self, inner_wealth: float) -> dict[str, float]:
        return {
            "fraction": 0.0,
            "reward": 0.0,
            "gradient_sum": 0.0,
            "square_sum": 1e-8,
            "max_gradient": 1e-8,
        }

    def fraction(self, state: Tensors, scalars: Tensors) -> Tensor:
        if "fraction" in state:  # a stored v spares Recursive's first pass three reads in five
            return state["fraction"]
        S, Q, m = state["gradient_sum"], state["square_sum"], state["max_gradient"]
        s = 1 / torch.maximum((Q + m * m).sqrt(), m * (1 / scalars["eta"]))
        return (-S * s).clamp(-1, 1) * (s / 2) * (state["reward"] + scalars["inner_wealth"] * m)

    def learn(self, state: Tensors, z: Tensor, scalars: Tensors) -> Tensors:
        v, m = self.fraction(state, scalars), state["max_gradient"]
        y = _unless_pushing_outward(z.clamp(-m, m), v)
        new_state = {
            "reward": state["reward"] - v * y,
            "gradient_sum": state["gradient_sum"] + y,
            "square_sum": state["square_sum"] + y * y,
            "max_gradient": torch.maximum(m, z.abs()),
        }
        if "fraction" in state:
            new_state["fraction"] = self.fraction(new_state, scalars)
        return new_state


class ONS:
    """A bettor with wealth w whose own fraction b takes online Newton steps (Cutkosky and
    Orabona, "Black-Box Reductions for Parameter-free Online Learning in Banach Spaces", COLT
    2018). G is the largest norm of a gradient so far::

        y = z / G
        m = max(m, |y|)
        w = w - v y
        h = y / ((1 - b y) m)
        Q = Q + h²
        b = clip(b - η h / Q, ½)
        v = b w
    """

    default_eta = 0.5 / (0.5 - 0.25 * math.log(3))
    default_wealth = 0.1  # the best of those tried: see docs/optimizers.md

    def initial_state(self, inner_wealth: float) -> dict[str, float]:
        return {
            "inner_wealth": inner_wealth,
            "inner_fraction": 0.0,
            "square_sum": 1e-8,
            "max_gradient": 1e-8,
        }

    def fraction(self, state: Tensors, scalars: Tensors) -> Tensor:
        return state["inner_fraction"] * state["inner_wealth"]

    def learn(self, state: Tensors, z: Tensor, scalars: Tensors) -> Tensors:
        v, b = self.fraction(state, scalars), state["inner_fraction"]
        y = z / scalars["max_norm"]
        m = torch.maximum(state["max_gradient"], y.abs())
        y = _unless_pushing_outward(y, v)
        w = state["inner_wealth"] - v * y
        h = y / ((1 - b * y) * m)
        Q = state["square_sum"] + h * h
        b = (b - scalars["eta"] * h / Q).clamp(-0.5, 0.5)
        return {"inner_wealth": w, "inner_fraction": b, "square_sum": Q, "max_gradient": m}


def _unless_pushing_outward(y: Tensor, v: Tensor) -> Tensor:
    """Drop a gradient that would send v further past the bound, where nothing more is bet."""
    return torch.where(y * (v - v.clamp(-0.5, 0.5)) < 0, 0, y)


INNER_LEARNERS: dict[str, InnerLearner] = {"scinol": ScInOL(), "ons": ONS()}
