"""What each training process needs for itself, since DDP starts them afresh."""

import ctypes
import logging
import multiprocessing
import platform
import random
import signal
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch._dynamo
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from coinbet.data.draws import mix
from coinbet.runs.evaluation import switch_optimizer
from coinbet.runs.interruption import exit_when_gone
from coinbet.tasks.base import Task


@dataclass
class ProcessSetup(Callback):
    seed: int
    threads: int
    compile: dict[str, bool]

    def setup(self, trainer: Trainer, task: LightningModule, stage: str) -> None:
        assert isinstance(task, Task)
        quieten_lightning()
        torch.set_num_threads(self.threads)
        keep_freed_memory()
        if trainer.world_size > 1 and (parent := multiprocessing.parent_process()) and parent.pid:
            exit_when_gone(parent.pid)
        if self.compile["model"]:
            torch._dynamo.config.suppress_errors = True  # a broken compiler only slows the run
            task.compile_model()
        if self.compile["loss"]:
            task.compile_loss()
        self._on_sigterm = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        # Lightning's handler exits with 0, and under DDP it starts a collective that can hang.
        signal.signal(signal.SIGTERM, self._on_sigterm)
        switch_optimizer(trainer, "train")

    def on_train_batch_start(
        self, trainer: Trainer, task: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        # Dropout then depends on the place in the run alone, so no generator has to be saved.
        seed_generators(int(mix(self.seed, batch_idx, trainer.global_rank)[0] >> 32), task.device)


def seed_generators(seed: int, device: torch.device) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def keep_freed_memory() -> None:
    """glibc returns large blocks to the system, so each step would fault its tensors in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # the names of these options are in malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, -1)
        mallopt(most_mappings, 0)


def quieten_lightning() -> None:
    """Its notes and tips are about choices that were made on purpose here."""
    for package in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(package).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="pytorch_lightning")
