"""Scoring a split, over all processes, with every example counted once."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pytorch_lightning import Trainer
from torch import distributed

from coinbet.data.base import DataModule
from coinbet.tasks.base import Task


def evaluate(
    trainer: Trainer, task: Task, data: DataModule, split: str, batches: int | None
) -> dict[str, float]:
    """Processes may get unequal parts, so this calls the task itself and not DDP's wrapper."""
    if trainer.world_size > 1:
        for buffer in task.buffers():  # batch-norm statistics: all score the first process's model
            distributed.broadcast(buffer, src=0)
    totals: Counter[str] = Counter()
    task.eval()
    # Evaluation is short and its last batch has its own shape: compiling for it would not pay.
    with torch.no_grad(), torch.compiler.set_stance("eager_on_recompile"):
        for batch in data.evaluation_loader(split, trainer.global_rank, batches):
            batch = trainer.strategy.batch_to_device(batch)
            with trainer.precision_plugin.forward_context():
                sums = task.totals(batch)
            totals.update({name: total.item() for name, total in sums.items()})
    task.train()
    if trainer.world_size > 1:
        parts = [Counter[str]() for _ in range(trainer.world_size)]
        distributed.all_gather_object(parts, totals)
        totals = Counter()
        for part in parts:
            totals.update(part)
    exact = {name: torch.tensor(total, dtype=torch.float64) for name, total in totals.items()}
    return {name: value.item() for name, value in task.metrics(exact).items()}


def switch_optimizer(trainer: Trainer, mode: str) -> None:
    """Call `train` or `eval` on an optimizer that has them, as Schedule-Free does."""
    if switch := getattr(trainer.optimizers[0], mode, None):
        switch()


@contextmanager
def evaluation_weights(trainer: Trainer) -> Iterator[None]:
    switch_optimizer(trainer, "eval")
    yield
    switch_optimizer(trainer, "train")
