"""Hands Hydra's grid to coinbet. Every Hydra program imports this file, so it imports little."""

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser


class CoinbetSweeper(BasicSweeper):
    def sweep(self, arguments: list[str]) -> None:
        from coinbet.runs.sweep.conductor import conduct

        assert self.config is not None and self.hydra_context and self.launcher
        parser = OverridesParser.create(config_loader=self.hydra_context.config_loader)
        presets = [f"{key}={values}" for key, values in self.params.items()]
        [grid] = self.split_arguments(parser.parse_overrides([*presets, *arguments]), None)
        conduct(grid, self.config, self.hydra_context, self.launcher)
