"""Run what the arms lack, a sweep at a time, and add each sweep's runs to the kept tables."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from bench.processes import TRAIN
from filelock import FileLock

from coinbet.paths import cache_root
from coinbet.reports.tables import LEADING, TRAILING, holds_tables, load
from coinbet.reports.variants import as_text
from study import plan
from study.arms import Arm

_DATA_FOLDERS = {"bert": "wikipedia"} | {n: n for n in ("ptb", "lm1b", "cifar10", "mnist", "imdb")}
_TRAINING_ROWS = 25  # a run, which keeps curves.csv small
_MOST_VALIDATIONS = 20
_STEPS_A_CHECKPOINT = 5000


@dataclass(frozen=True)
class Study:
    tables: Path
    work: Path
    """For the run folders, which can go once they are in the tables."""
    data: Path | None
    overrides: Sequence[str]

    def complete(self, arms: Sequence[Arm]) -> None:
        jobs = self.lacking(arms)
        while jobs:
            self.work.mkdir(parents=True, exist_ok=True)
            listed = self.work / "jobs.txt"
            listed.write_text("".join(f"{job}\n" for job in jobs))
            places = [f"hydra.sweeper.jobs='{listed}'", f"hydra.sweep.dir='{self.work}'"]
            subprocess.run([*TRAIN, "-m", *places, *self.overrides])
            jobs, before = self.lacking(arms), jobs
            if jobs == before:
                sys.exit(f"{len(jobs)} jobs cannot be run: see above.")

    def lacking(self, arms: Sequence[Arm]) -> list[str]:
        """The longest first, so that no sweep ends by waiting for one of them."""
        runs = self.gather()
        arms = sorted(arms, key=_steps, reverse=True)
        return [self._job(arm, *wanted) for arm in arms for wanted in arm.lacking(runs)]

    def gather(self) -> pd.DataFrame:
        sources = [self.tables] if holds_tables(self.tables) else []
        sources += [self.work] if any(self.work.glob("*/run.json")) else []
        if not sources:
            return pd.DataFrame(columns=list(LEADING | TRAILING)).astype({"counted": bool})
        self.tables.mkdir(parents=True, exist_ok=True)
        with FileLock(cache_root() / "study.lock"):  # parts may run side by side
            tables = load(sources)
            if not tables.runs["counted"].any():
                return tables.runs
            tables = tables.only(["counted=true"])
            self._refuse_other_data(tables.runs)
            curves = tables.curves.map(lambda x: float(f"{x:.5g}") if isinstance(x, float) else x)
            replace(tables, curves=curves).write(self.tables)
        return tables.runs

    def _refuse_other_data(self, runs: pd.DataFrame) -> None:
        """Arms go by their overrides, so they would pool runs on different data."""
        mixed = runs.loc[runs["variant"].str.contains("data.fingerprint=", regex=False)]
        if len(mixed):
            sys.exit(
                f"The runs of {', '.join(mixed['experiment'].unique())} in {self.work} had other "
                f"data than those in {self.tables}. Give --tables a new folder to keep them."
            )

    def _job(self, arm: Arm, scale: float, seed: int) -> str:
        steps, usual = _steps(arm), plan.config(arm.experiment).trainer.val_check_interval
        keys = {
            **{name: getattr(arm, name) for name in ("experiment", "optimizer", "schedule")},
            **arm.changes,
            "scale": scale,
            "seed": seed,
            "checkpoint.every_n_steps": _STEPS_A_CHECKPOINT,
            "trainer.log_every_n_steps": steps // _TRAINING_ROWS,
            "trainer.val_check_interval": max(usual, steps // _MOST_VALIDATIONS),
        }
        if self.data:
            folder = next(name for key, name in _DATA_FOLDERS.items() if key in arm.experiment)
            keys["data.path"] = f"'{self.data.absolute() / folder}'"
        return shlex.join(f"{key}={as_text(value)}" for key, value in keys.items())


def _steps(arm: Arm) -> int:
    return arm.changes.get("trainer.max_steps", plan.config(arm.experiment).trainer.max_steps)
