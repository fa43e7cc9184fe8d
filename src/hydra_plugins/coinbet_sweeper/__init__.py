"""Hands Hydra's grid to coinbet. Every Hydra program imports this file, so it imports little."""

from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser


class CoinbetSweeper(BasicSweeper):
    def __init__(self, jobs: str | None, **basic: Any) -> None:
        super().__init__(**basic)
        self.jobs = jobs

    def sweep(self, arguments: list[str]) -> None:
        from coinbet.runs.sweep.conductor import conduct
        from coinbet.runs.sweep.job_list import read_jobs

        assert self.config is not None and self.hydra_context and self.launcher
        parser = OverridesParser.create(config_loader=self.hydra_context.config_loader)
        presets = [f"{key}={values}" for key, values in self.params.items()]
        grid = []
        for line in read_jobs(Path(self.jobs)) if self.jobs else [[]]:
            [jobs] = self.split_arguments(
                parser.parse_overrides([*presets, *arguments, *line]), None
            )
            grid += jobs
        conduct(grid, self.config, self.hydra_context, self.launcher)
