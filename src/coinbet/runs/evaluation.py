"""Scoring a split, over all processes, with every example counted once."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pytorch_lightning import Trainer
from torch import Tensor, distributed
from torch.optim.swa_utils import update_bn

from coinbet.data.base import Batch, DataModule
from coinbet.tasks.base import Task

_BATCH_NORM_PASSES = 50


def evaluate(
    trainer: Trainer, task: Task, data: DataModule, split: str, batches: int | None
) -> dict[str, float]:
    """Processes may get unequal parts, so this calls the task itself and not DDP's wrapper."""
    if trainer.world_size > 1:
        for buffer in task.buffers():  # batch-norm statistics: all score the first process's model
            distributed.broadcast(buffer, src=0)
    sums: dict[str, list[Tensor]] = defaultdict(list)
    task.eval()
    # Evaluation is short and its last batch has its own shape: compiling for it would not pay.
    with torch.no_grad(), torch.compiler.set_stance("eager_on_recompile"):
        for batch in data.evaluation_loader(split, trainer.global_rank, batches):
            batch = trainer.strategy.batch_to_device(batch)
            with trainer.precision_plugin.forward_context():
                for name, total in task.totals(batch).items():
                    sums[name].append(total)
    task.train()
    # Read only now: a GPU would stand idle after every batch.
    totals = Counter({name: sum(torch.stack(parts).tolist()) for name, parts in sums.items()})
    if trainer.world_size > 1:
        parts = [Counter[str]() for _ in range(trainer.world_size)]
        distributed.all_gather_object(parts, totals)
        totals = Counter()
        for part in parts:
            totals.update(part)
    exact = {name: torch.tensor(total, dtype=torch.float64) for name, total in totals.items()}
    return {name: value.item() for name, value in task.metrics(exact).items()}


@contextmanager
def refreshed_batch_norm(trainer: Trainer, task: Task, data: DataModule) -> Iterator[None]:
    """For weights that no training pass has seen, and that the running statistics do not fit."""
    before = [(buffer, buffer.clone()) for buffer in task.buffers()]

    def batches() -> Iterator[Batch]:  # lazy, so that a model without batch norm loads none
        loader = data.first_passes(_BATCH_NORM_PASSES, trainer.global_rank)
        yield from map(trainer.strategy.batch_to_device, loader)

    with torch.compiler.set_stance("force_eager"), trainer.precision_plugin.forward_context():
        update_bn(batches(), task)
    yield
    for buffer, value in before:
        buffer.copy_(value)


def has_modes(trainer: Trainer) -> bool:
    return hasattr(trainer.optimizers[0], "eval")


def switch_optimizer(trainer: Trainer, mode: str) -> None:
    """Call `train` or `eval` on an optimizer that has them, as Schedule-Free does."""
    if switch := getattr(trainer.optimizers[0], mode, None):
        switch()


@contextmanager
def optimizer_in_eval_mode(trainer: Trainer) -> Iterator[None]:
    switch_optimizer(trainer, "eval")
    yield
    switch_optimizer(trainer, "train")
