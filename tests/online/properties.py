"""Seeded, quick settings for Hypothesis, and the strategies that several files share."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from coinbet.online.domains import Ball, Box, Simplex


def quick(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


generators = st.integers(0, 2**32).map(np.random.default_rng)
radii = st.sampled_from([0.01, 1.0, 30.0])
dimensions = st.integers(3, 6)
simplices = st.builds(Simplex, dimensions)
domains = st.builds(Ball, dimensions, radii) | st.builds(Box, dimensions, radii) | simplices
