"""A run as plain data: its config, and how that departs from the plain experiment."""

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from hydra import compose
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from coinbet.errors import UserError, first_line, require_count, require_positive, require_switch

# Keys that change how a run is carried out, but not what it computes. Where the data is makes
# no difference either: its fingerprint stands for it.
_INCIDENTAL = (
    "checkpoint",
    "compile",
    "cuda_graph",
    "data.device_batch_size",
    "data.name",
    "data.num_workers",
    "data.path",
    "data.revision",
    "logger",
    "sweep",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    "trainer.num_nodes",
    "trainer.val_check_interval",
)
_PRECISIONS = {"64": "64-true", "32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}
_MAY_BE_PATHS = ("data.tokenizer", "init_from")
_SERIES_GROUPS = ("experiment", "optimizer", "schedule")
_PART_GROUPS = ("task", "model", "data", "trainer")

Config = dict[str, Any]


@dataclass(frozen=True)
class Job:
    folder: Path
    config: Config
    plain: Config
    """The config with the same choices from each group, and no other override."""
    choices: dict[str, str]
    """The experiment, optimizer and schedule, and any group chosen against the experiment."""
    sweep_name: str | None
    import_paths: list[str]
    unresolved: str | None = None
    """Why the config could not be resolved. In a sweep, that must fail this job alone."""

    @classmethod
    def from_hydra(cls, config: DictConfig, launch: Any, folder: Path | None = None) -> "Job":
        chosen = launch.runtime.choices
        choices = {group: chosen[group] for group in _SERIES_GROUPS}
        plain = _composed(*_overrides(choices))
        usual = plain.hydra.runtime.choices
        if swapped := {g: chosen[g] for g in _PART_GROUPS if chosen[g] != usual[g]}:
            choices |= swapped
            plain = _composed(*_overrides(choices))
        try:
            resolved, unresolved = (_resolve(config), _resolve(plain, partly=True)), None
        except OmegaConfBaseException as error:
            resolved, unresolved = ({}, {}), f"{error.full_key}: {first_line(error)}"
        in_sweep = launch.mode.name == "MULTIRUN"
        return cls(
            folder or Path(launch.runtime.output_dir),
            *resolved,
            choices,
            sweep_name=Path(launch.sweep.dir).absolute().name if in_sweep else None,
            import_paths=[s.path for s in launch.runtime.config_sources if s.schema == "file"],
            unresolved=unresolved,
        )

    def check(self) -> None:
        """Refuse what is wrong on its face, and let `--config-dir` folders be imported from."""
        if self.unresolved:
            raise UserError(self.unresolved)
        config, trainer = self.config, self.config["trainer"]
        if require_count("seed", config["seed"], least=0) >= 1 << 32:
            raise UserError(f"seed must be below 2**32, not {config['seed']}")
        require_positive("scale", config["scale"])
        require_count("checkpoint.every_n_steps", config["checkpoint"]["every_n_steps"])
        for key in ("max_steps", "log_every_n_steps", "val_check_interval"):
            require_count(f"trainer.{key}", trainer[key])
        for key, least in (("limit_val_batches", 1), ("limit_test_batches", 0)):
            if trainer[key] is not None:
                require_count(f"trainer.{key}", trainer[key], least)
        if trainer["gradient_clip_val"] is not None:
            require_positive("trainer.gradient_clip_val", trainer["gradient_clip_val"])
        switches = {"compile": config["compile"], "checkpoint.keep": config["checkpoint"]["keep"]}
        for key, value in switches.items():
            if value != "auto" and not isinstance(value, bool):
                raise UserError(f"{key} is auto, true or false, not {value!r}")
        for key in ("average_weights", "cuda_graph"):
            require_switch(key, config[key])
        self.optimizer_arguments()
        if str(config["data"].get("_target_")).startswith("coinbet."):
            # The commonest mistakes, which should not wait for the data module's imports.
            from coinbet.data.location import locate

            require_count("data.batch_size", config["data"]["batch_size"])
            if "path" in config["data"]:
                locate(config["data"]["path"])
        sys.path += [path for path in self.import_paths if path not in sys.path]

    @property
    def knob_name(self) -> str | None:
        """An argument of the optimizer, or `1/` and an argument."""
        return self.config["optimizer"].get("knob")

    @property
    def knob(self) -> float | None:
        """The knob's value in effect."""
        value = self._knob_in(self.config)
        return None if value is None else _tidy(value * self.config["scale"])

    @property
    def scale(self) -> float:
        """The knob's ratio to its default, whether `scale` or the argument itself was set."""
        knob, default = self.knob, self._knob_in(self.plain)
        return _tidy(knob / default) if knob and default else 1.0

    @property
    def past_knob_limit(self) -> bool:
        limit = self.config["optimizer"].get("knob_limit")
        return limit is not None and self.knob > limit

    def optimizer_arguments(self) -> Config:
        ours = ("target", "knob", "knob_limit")
        arguments = {k: v for k, v in self.config["optimizer"].items() if k not in ours}
        if "target" not in self.config["optimizer"]:
            raise UserError("optimizer.target is missing: give a registry name or an import path")
        if (knob := self.knob) is not None:
            argument = self._knob_argument()
            arguments[argument] = knob if argument == self.knob_name else _tidy(1 / knob)
        elif self.config["scale"] != 1:
            raise UserError(
                f"scale has no effect: optimizer={self.choices['optimizer']} has no knob"
            )
        return arguments

    def settings(self) -> Config:
        """Every key that can change the result, but for the seed and the knob."""
        return self._settings_in(self.config)

    def variant(self) -> str:
        plain, settings = self._settings_in(self.plain), self.settings()
        departures = {
            key: settings.get(key)
            for key in settings.keys() | plain.keys()
            if key not in plain or settings.get(key) != plain[key]  # an added null counts too
        }
        departures |= {
            group: self.choices[group] for group in _PART_GROUPS if group in self.choices
        }
        return " ".join(f"{key}={as_text(departures[key])}" for key in sorted(departures))

    def _settings_in(self, config: Config) -> Config:
        left_out = (*_INCIDENTAL, "seed", "scale", f"optimizer.{self._knob_argument()}")
        return {
            key: Path(str(value)).name if key in _MAY_BE_PATHS and value else value
            for key, value in flatten(config)
            if not any(key == name or key.startswith(f"{name}.") for name in left_out)
        }

    def _knob_argument(self) -> str:
        return str(self.knob_name).removeprefix("1/")

    def _knob_in(self, config: Config) -> float | None:
        if self.knob_name is None:
            return None
        argument = self._knob_argument()
        section = config["optimizer"]
        # A knob that the user added with `+` has no default: its own value serves.
        value = section.get(argument, self.config["optimizer"].get(argument))
        value = require_positive(f"optimizer.{argument}", value)
        return value if argument == self.knob_name else 1 / value


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def as_text(value: object) -> str:
    """As it would be typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


@lru_cache  # the jobs of a sweep share a few of these
def _composed(*overrides: str) -> DictConfig:
    return compose("train", list(overrides), return_hydra_config=True)


def _overrides(choices: Mapping[str, str]) -> list[str]:
    return [f"{group}={choice}" for group, choice in choices.items()]


def _resolve(config: DictConfig, partly: bool = False) -> Config:
    sections = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    resolved: Any = OmegaConf.to_container(sections, resolve=True, throw_on_missing=not partly)
    # Lightning has two spellings for these, which must not make two different runs.
    trainer = resolved["trainer"]
    trainer["precision"] = _PRECISIONS.get(str(trainer["precision"]), trainer["precision"])
    trainer["gradient_clip_val"] = trainer["gradient_clip_val"] or None
    return resolved


def _tidy(number: float) -> float:
    """Drop the rounding error of a product, so that equal settings compare equal."""
    return float(f"{number:.12g}")
