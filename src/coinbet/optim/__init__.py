"""Coin-betting optimizers. This package imports torch and nothing heavier."""

from coinbet.optim.cocob import COCOB
from coinbet.optim.recursive import Recursive

__all__ = ["COCOB", "Recursive"]
