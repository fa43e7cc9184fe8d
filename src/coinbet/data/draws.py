"""Randomness without state: every draw is a hash of the place where it is used.

A batch is thus a function of the seed and the step alone. Resuming needs no saved generator,
and neither the number of workers nor the number of devices changes what a step sees.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_FEISTEL_ROUNDS = 4


def mix(*parts: ArrayLike) -> NDArray[np.uint64]:
    """Hash integers, broadcast together, with SplitMix64's finaliser (Steele et al., 2014)."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        state = (state ^ np.asarray(part).astype(np.uint64)) + _GOLDEN_RATIO
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return state


def unit_interval(bits: NDArray[np.uint64]) -> NDArray[np.float64]:
    """Hashes as numbers in [0, 1)."""
    return (bits >> 11) * 2.0**-53


def shuffled(places: NDArray[np.int64], size: int, key: ArrayLike) -> NDArray[np.int64]:
    """What stands at `places` in the permutation of `range(size)` that `key` selects.

    A Feistel network, so that memory does not grow with `size`. It permutes the next power of
    four; results past the end go through it again until they fall inside.
    """
    half_bits = max(1, ((size - 1).bit_length() + 1) // 2)
    low = np.uint64((1 << half_bits) - 1)
    values = places.astype(np.uint64)
    round_keys = mix(np.broadcast_to(key, values.shape), np.arange(_FEISTEL_ROUNDS)[:, None])
    pending = np.arange(len(values))
    while len(pending):
        left, right = values[pending] >> np.uint64(half_bits), values[pending] & low
        for round_key in round_keys[:, pending]:
            left, right = right, left ^ (mix(round_key ^ right) & low)
        values[pending] = (left << np.uint64(half_bits)) | right
        pending = pending[values[pending] >= size]
    return values.astype(np.int64)


@dataclass(frozen=True)
class Selection:
    """The examples of a batch, each with a key for its random draws."""

    split: str
    indices: NDArray[np.int64]
    keys: NDArray[np.uint64]
    whole: "Selection | None" = None
    """The global batch, where this is one device's share of it."""

    def __len__(self) -> int:
        return len(self.indices)

    def share(self, start: int, count: int) -> "Selection":
        rows = slice(start, start + count)
        return Selection(self.split, self.indices[rows], self.keys[rows], whole=self)

    def uniform(self, purpose: str, count: int = 1) -> NDArray[np.float64]:
        """`count` numbers in [0, 1) for each example, independent of those for other purposes."""
        salt = int.from_bytes(hashlib.blake2b(purpose.encode(), digest_size=7).digest())
        streams = mix(self.keys[:, None], salt)
        return unit_interval(mix(streams + np.arange(count, dtype=np.uint64)))
