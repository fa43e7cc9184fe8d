"""Coin-betting optimizers. This package imports torch and nothing heavier."""

from coinbet.optim.cocob import COCOB
from coinbet.optim.recursive import Recursive
from coinbet.optim.wager import Wager

__all__ = ["COCOB", "Recursive", "Wager"]
