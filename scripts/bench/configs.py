"""An experiment's parts, built outside `train.py`."""

from collections.abc import Sequence
from typing import Any

from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from coinbet.runs.build import construct


def composed(overrides: Sequence[str]) -> Any:
    with initialize_config_module("coinbet.conf", version_base="1.3"):
        return compose("train", list(overrides))


def config_of(overrides: Sequence[str]) -> Any:
    """With the accelerator and precision that `auto` comes to here."""
    from coinbet.runs import hardware  # late: `composed` needs no torch
    from coinbet.runs.trainer import accelerator_name

    config: Any = OmegaConf.to_container(composed(overrides), resolve=True)
    trainer = config["trainer"]
    trainer["accelerator"] = accelerator_name(trainer["accelerator"])
    if trainer["precision"] == "auto":
        trainer["precision"] = hardware.best_precision(trainer["accelerator"])
    return config


def data_of(config: Any) -> Any:
    data = construct("data", config["data"])
    data.plan(config["seed"], processes=1)
    return data


def task_of(config: Any, data: Any) -> Any:
    model = construct("model", config["model"], **data.description.model_arguments)
    task = construct("task", config["task"], model=model, build_optimizer=None, schedule=None)
    task.configure_model()
    return task.to(config["trainer"]["accelerator"])
