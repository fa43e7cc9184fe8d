"""The learners, one idea a file. Each docstring has the rule and its regret bound."""

from coinbet.online.learners.adagrad import DiagonalAdaGrad, FullAdaGrad
from coinbet.online.learners.adam import Adam
from coinbet.online.learners.base import Learner
from coinbet.online.learners.follow_the_leader import FollowTheLeader
from coinbet.online.learners.from_optimizer import FromOptimizer
from coinbet.online.learners.gradient_descent import GradientDescent
from coinbet.online.learners.krichevsky_trofimov import KrichevskyTrofimov
from coinbet.online.learners.mirror_descent import MirrorDescent, RegularisedLeader
from coinbet.online.learners.pistol import PiSTOL
from coinbet.online.learners.regularisers import Entropic, Euclidean

__all__ = [
    "Adam",
    "DiagonalAdaGrad",
    "Entropic",
    "Euclidean",
    "FollowTheLeader",
    "FromOptimizer",
    "FullAdaGrad",
    "GradientDescent",
    "KrichevskyTrofimov",
    "Learner",
    "MirrorDescent",
    "PiSTOL",
    "RegularisedLeader",
]
