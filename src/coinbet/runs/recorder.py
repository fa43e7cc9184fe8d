"""What happens between steps: logging, validation, saving, and stopping a run that has diverged.

These are in one callback because their order is what makes a run resumable: a checkpoint is
written after everything else that belongs to its step.
"""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from coinbet.data.base import DataModule
from coinbet.progress import progress_bar
from coinbet.runs.averaging import WeightAverage
from coinbet.runs.evaluation import (
    evaluate,
    has_modes,
    optimizer_in_eval_mode,
    refreshed_batch_norm,
)
from coinbet.runs.folder import RunFolder
from coinbet.runs.trained import save_trained

_SHOWN = ("train_loss", "wealth", "val_loss")


@dataclass(frozen=True)
class Cadence:
    """All intervals are in optimizer steps, and limits in global batches."""

    log_every_n_steps: int
    val_check_interval: int
    checkpoint_every_n_steps: int
    limit_val_batches: int | None
    limit_test_batches: int | None
    keep_last_checkpoint: bool
    enable_progress_bar: bool


class Recorder(Callback):
    def __init__(
        self, folder: RunFolder, data: DataModule, cadence: Cadence, average_weights: bool
    ) -> None:
        self.folder, self.data, self.cadence = folder, data, cadence
        self.average = WeightAverage() if average_weights else None
        self.seconds = 0.0  # spent on steps, since the run's first start
        self.step_times: list[float] = []  # since the last training row, as is the next
        self.loss_sum: Any = 0.0
        self.shown: dict[str, float] = {}

    def state_dict(self) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            "step_times": self.step_times,
            "loss_sum": self.loss_sum,
            "average": self.average and self.average.means,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds, self.step_times = state_dict["seconds"], state_dict["step_times"]
        self.loss_sum = state_dict["loss_sum"]
        if self.average:
            self.average.means = state_dict["average"]

    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        if self.average:
            self.average.start(task)
        hidden = not (self.cadence.enable_progress_bar and trainer.is_global_zero)
        self.bar = progress_bar(
            total=trainer.max_steps, initial=trainer.global_step, unit="step", disable=hidden
        )
        self.clock = time.perf_counter()

    def on_train_end(self, trainer: Trainer, task: Any) -> None:
        self.bar.close()

    def on_exception(self, trainer: Trainer, task: Any, exception: BaseException) -> None:
        if hasattr(self, "bar"):
            self.bar.close()

    def on_before_optimizer_step(self, trainer: Trainer, task: Any, optimizer: Any) -> None:
        self.lr = optimizer.param_groups[0]["lr"]  # by the end of the step it is the next one's

    def on_train_batch_end(
        self, trainer: Trainer, task: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.loss_sum = self.loss_sum + outputs["loss"].float()  # Lightning has divided it already
        if (batch_idx + 1) % trainer.accumulate_grad_batches:
            return
        cadence, step = self.cadence, trainer.global_step
        if self.average:
            self.average.update(step)
        last = step == trainer.max_steps
        validates = last or step % cadence.val_check_interval == 0
        logs = validates or step % cadence.log_every_n_steps == 0
        saves = (
            cadence.keep_last_checkpoint if last else step % cadence.checkpoint_every_n_steps == 0
        )
        if logs or saves:  # the only steps that wait for the device
            self.loss_sum = trainer.strategy.reduce(self.loss_sum, reduce_op="mean").item()
        self.step_times.append(time.perf_counter() - self.clock)
        self.seconds += self.step_times[-1]
        self.bar.update()

        healthy = not (logs or saves) or math.isfinite(self.loss_sum)
        if logs or not healthy:
            self._log_training(trainer)
        if healthy and (validates or saves):
            with optimizer_in_eval_mode(trainer):
                if validates:
                    with self._weights_to_score(trainer, task):
                        healthy = self._score(trainer, task, "validation")
                        if healthy and last:
                            self._conclude(trainer, task)
                if healthy and saves:
                    self._save_checkpoint(trainer)
        trainer.should_stop = not healthy
        self.clock = time.perf_counter()

    @contextmanager
    def _weights_to_score(self, trainer: Trainer, task: Any) -> Iterator[None]:
        with ExitStack() as changes:
            if self.average:
                changes.enter_context(self.average.in_model())
            if self.average or has_modes(trainer):
                changes.enter_context(refreshed_batch_norm(trainer, task, self.data))
            yield

    def _log_training(self, trainer: Trainer) -> None:
        # Steps are queued on a GPU, and the whole wait falls on the last: only their mean is true.
        device = trainer.strategy.root_device
        typical = statistics.median if device.type == "cpu" else statistics.fmean
        learned: dict[str, Any] = getattr(trainer.optimizers[0], "statistics", dict)()
        row = {
            "train_loss": self.loss_sum / len(self.step_times),
            "lr": self.lr,
            **{name: float(value) for name, value in learned.items()},
            "step_seconds": typical(self.step_times),
        }
        if device.type == "cuda":
            row["peak_gpu_bytes"] = torch.cuda.max_memory_allocated(device)
        self.loss_sum, self.step_times = 0.0, []
        self._write(trainer, row)

    def _score(self, trainer: Trainer, task: Any, split: str) -> bool:
        """Returns whether the loss is finite."""
        prefix = "val" if split == "validation" else split
        limit = getattr(self.cadence, f"limit_{prefix}_batches")
        metrics = evaluate(trainer, task, self.data, split, limit)
        self._write(trainer, {f"{prefix}_{name}": value for name, value in metrics.items()})
        return math.isfinite(metrics["loss"])

    def _conclude(self, trainer: Trainer, task: Any) -> None:
        if "test" in self.data.description.sizes and self.cadence.limit_test_batches != 0:
            self._score(trainer, task, "test")
        if trainer.is_global_zero:
            save_trained(task, self.data.description, self.folder)

    def _save_checkpoint(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            self.folder.sync_rows()
        trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)

    def _write(self, trainer: Trainer, figures: dict[str, float]) -> None:
        if trainer.is_global_zero:
            row = {"step": trainer.global_step, "seconds": self.seconds, **figures}
            self.folder.append_row(row)
        self.shown |= {name: figures[name] for name in _SHOWN if name in figures}
        self.bar.set_postfix(self.shown, refresh=False)
