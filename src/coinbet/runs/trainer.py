"""Lightning's trainer, from the `trainer` section."""

from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.accelerators import CUDAAccelerator, MPSAccelerator
from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
)
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from coinbet.errors import UserError
from coinbet.runs.build import blamed_on
from coinbet.runs.checkpoints import WholeCheckpoints
from coinbet.runs.run import slurm_processes

# These have Lightning's names but count optimizer steps and global batches: `Recorder` reads them.
CADENCE_KEYS = (
    "enable_progress_bar",
    "limit_test_batches",
    "limit_val_batches",
    "log_every_n_steps",
    "val_check_interval",
)
_USE_INSTEAD = {
    "accumulate_grad_batches": "data.batch_size and data.device_batch_size",
    "limit_train_batches": "trainer.max_steps",
    "fast_dev_run": "trainer.max_steps",
    "max_epochs": "trainer.max_steps",
    "max_time": "trainer.max_steps",
    "min_steps": "trainer.max_steps",
    "overfit_batches": "a smaller data.path",
    "strategy": "trainer.devices and trainer.num_nodes",
}


def accelerator_name(asked: str) -> str:
    if asked not in ("auto", "gpu"):
        return asked
    if CUDAAccelerator.is_available():
        return "cuda"
    if MPSAccelerator.is_available():
        return "mps"
    return "cpu" if asked == "auto" else "cuda"


def build_trainer(section: dict[str, Any], accelerator: str, precision: str) -> Trainer:
    for key in section.keys() & _USE_INSTEAD.keys():
        raise UserError(f"trainer.{key} cannot be set: use {_USE_INSTEAD[key]}")
    # Lightning's plain `ddp` would start the whole command again, `--multirun` included.
    # Requeueing is submitit's job.
    cluster: ClusterEnvironment
    if slurm_processes() > 1:
        strategy, cluster = "ddp", SLURMEnvironment(auto_requeue=False)
    else:
        strategy = "auto" if section["devices"] == 1 else "ddp_spawn"
        cluster = LightningEnvironment()
        if section["num_nodes"] != 1:
            raise UserError("trainer.num_nodes above 1 needs SLURM: add -m cluster=slurm")
    options = {key: value for key, value in section.items() if key not in CADENCE_KEYS}
    with blamed_on("trainer", MisconfigurationException):
        return Trainer(
            **{**options, "accelerator": accelerator, "precision": precision},
            strategy=strategy,
            plugins=[cluster, WholeCheckpoints()],
            max_epochs=1,  # the data module serves the whole run as one
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
