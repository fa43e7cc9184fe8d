"""Each learner's regret beside its bound, on random and on adversarial losses."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from coinbet.errors import UserError, require_count
from coinbet.online import learners, sequences, tables
from coinbet.online.domains import Ball, Box, Domain, Simplex, Space, unit
from coinbet.online.game import Game, play, play_against
from coinbet.online.hindsight import best_point
from coinbet.online.learners import Learner
from coinbet.online.learners.adagrad import MAX_FULL_DIMENSION
from coinbet.online.studies.base import PALETTE, Outcome, number
from coinbet.progress import progress_bar
from coinbet.reports.document import Axis, Document, Line, Panel, Section, Table

CHECKPOINTS = 20
FAR = 10.0  # From the start to the true weights, where the learners are not told the distance.


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    description: str
    play: Callable[[Learner], Game]
    learners: dict[str, Learner]


@dataclass
class Regret:
    rounds: int
    dimension: int

    bundled: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        require_count("study.rounds", self.rounds)
        if require_count("study.dimension", self.dimension, least=3) > MAX_FULL_DIMENSION:
            raise UserError(
                f"study.dimension is {self.dimension}, and full-matrix AdaGrad takes at most "
                f"{MAX_FULL_DIMENSION}"
            )

    def run(self, tables: Sequence[tables.Table], seed: int) -> Outcome:
        scenarios = list(self._scenarios(np.random.default_rng(seed)))
        results = pd.DataFrame(
            row for scenario in progress_bar(scenarios, unit="game") for row in _measure(scenario)
        )
        return Outcome(_describe(results, scenarios), {"results.csv": results})

    def _scenarios(self, random: np.random.Generator) -> Iterator[Scenario]:
        n, T = self.dimension, self.rounds
        yield Scenario(
            "alternating",
            "Alternating losses on an interval",
            "x/2, then -x, x, -x, ... on [-1, 1]. The leader loses every round but the first.",
            partial(play, losses=sequences.alternating(T)),
            _constrained(Box(1), T),
        )
        yield Scenario(
            "orthogonal",
            "An adversary on a ball",
            "Each gradient is at right angles to the learner's point and to the sum so far. "
            "Every learner's regret is then √T, so no bound can be lower.",
            partial(play_against, adversary=sequences.orthogonal, rounds=T),
            _constrained(Ball(n), T),
        )
        yield Scenario(
            "contrary",
            "An adversary on a simplex",
            "Each gradient points the way that the learner has moved from the centre.",
            partial(play_against, adversary=sequences.contrary, rounds=T),
            _constrained(Simplex(n), T),
        )
        yield Scenario(
            "drifting",
            "Random linear losses on a simplex",
            "Noise with a slight pull in one direction. Here the leader does well.",
            partial(play, losses=sequences.drifting(random, T, n)),
            _constrained(Simplex(n), T),
        )
        in_box = _constrained(Box(n), T)
        del in_box["follow the leader"]  # It would call the solver in every round.
        yield Scenario(
            "box",
            "Regression in a box",
            "Absolute loss, with some of the true weights outside [-1, 1].",
            partial(play, losses=sequences.noisy_regression(random, T, random.normal(size=n))),
            in_box,
        )
        truth = FAR * unit(random.normal(size=n))
        yield Scenario(
            "space",
            "Regression on the whole space",
            f"Absolute loss, with true weights {FAR:g} from the start, which no learner is told.",
            partial(play, losses=sequences.noisy_regression(random, T, truth)),
            _unconstrained(n, T),
        )


def _constrained(domain: Domain, rounds: int) -> dict[str, Learner]:
    """At the rates that the theory gives for gradients of length 1."""
    euclidean = learners.Euclidean(domain)
    found = {
        "follow the leader": learners.FollowTheLeader(domain),
        "regularised leader": learners.RegularisedLeader.tuned(euclidean, rounds),
        "gradient descent": learners.GradientDescent.tuned(domain, rounds),
        "diagonal AdaGrad": learners.DiagonalAdaGrad.tuned(domain),
        "full AdaGrad": learners.FullAdaGrad.tuned(domain),
        "Adam": learners.Adam(domain, domain.width, decay=True),
    }
    if isinstance(domain, Simplex):
        entropic = learners.Entropic(domain)
        found["entropic mirror descent"] = learners.MirrorDescent.tuned(entropic, rounds)
    return found


def _unconstrained(dimension: int, rounds: int) -> dict[str, Learner]:
    from coinbet.optim import COCOB, Recursive  # They bring torch, which other studies do without.

    return {
        "Krichevsky-Trofimov": learners.KrichevskyTrofimov(dimension),
        "PiSTOL": learners.PiSTOL(dimension, alpha=2),  # What the whole absolute loss calls for.
        "Recursive": learners.FromOptimizer(Recursive, dimension),
        "COCOB": learners.FromOptimizer(COCOB, dimension),
        "descent for distance 1": learners.GradientDescent(Space(dimension), 1 / math.sqrt(rounds)),
    }


def _measure(scenario: Scenario) -> Iterator[dict[str, Any]]:
    for name, learner in scenario.learners.items():
        game = scenario.play(learner)
        for t in np.unique(np.geomspace(1, len(game.losses), CHECKPOINTS).round().astype(int)):
            so_far = game[:t]
            best = best_point(so_far.losses, learner.domain)
            bound = learner.regret_bound(so_far.gradients, best)
            yield {
                "dataset": scenario.name,
                "learner": name,
                "rate": getattr(learner, "rate", math.nan),
                "loss": so_far.suffered.mean(),
                "round": t,
                "regret": so_far.regret_to(best),
                "bound": bound if math.isfinite(bound) else math.nan,
            }


def _describe(results: pd.DataFrame, scenarios: Sequence[Scenario]) -> Document:
    colors = dict(zip(results["learner"].unique(), PALETTE, strict=False))
    sections = []
    for scenario in scenarios:
        lines, body = [], []
        for name in scenario.learners:
            own = results[(results["dataset"] == scenario.name) & (results["learner"] == name)]
            # A logarithmic axis has no place for a learner that is level with the best or ahead.
            regret = own["regret"].where(own["regret"] > 1e-6)
            rounds, bound = own["round"].tolist(), own["bound"].iloc[-1]
            lines.append(Line(name, colors[name], rounds, regret.tolist()))
            if not math.isnan(bound):
                lines.append(
                    Line(name, colors[name], rounds, own["bound"].tolist(), dashed="bound")
                )
            final = own["regret"].iloc[-1]
            body.append([name, number(final), "none" if math.isnan(bound) else number(bound)])
        caption = (
            "Against the best point for the rounds so far, on which a bettor's bound depends too. "
            "A gap is a regret of 0 or less."
        )
        x, y = Axis("round", log=True), Axis("regret", log=True)
        panel = Panel("regret", "Regret and its bound", caption, x, y, lines)
        table = Table("At the end", ["learner", "regret", "bound"], body)
        sections.append(Section(scenario.title, scenario.description, [table], panels=[panel]))
    bounded = results.dropna(subset="bound")
    summary = (
        f"Regret was within its bound at {(bounded['regret'] <= bounded['bound']).sum()} of "
        f"{len(bounded)} checkpoints, in games of {results['round'].max():,} rounds."
    )
    return Document("Regret against its bounds", summary, sections, ["results.csv"])
