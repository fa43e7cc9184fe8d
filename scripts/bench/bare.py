"""coinbet's task and data in a plain loop, with no Lightning trainer, logging or validation."""

import time
from typing import Any

import torch

from bench.configs import task_of
from coinbet.optim import registry
from coinbet.runs.folder import RunFolder
from coinbet.runs.process_setup import keep_freed_memory


def train(config: Any, data: Any, folder: RunFolder) -> None:
    """`folder` holds the `run.json` of the run whose choices to copy, and gets the step times."""
    keep_freed_memory()
    chosen, trainer = (folder.read(folder.run) or {})["chosen"], config["trainer"]
    task, device = task_of(config, data), chosen["accelerator"]
    if chosen["compile"]["loss"]:
        task.compile_loss()
    task.uses_cuda_graph = chosen["cuda_graph"]
    steps, steps_a_row = trainer["max_steps"], trainer["log_every_n_steps"]
    optimizer = registry.build("adam", task.model, {}, total_steps=steps, compile=None)
    clock = time.perf_counter()
    for step, selection in enumerate(data.training_passes(range(steps), rank=0), start=1):
        batch = {k: v.to(device, non_blocking=True) for k, v in data.batch(selection).items()}
        with torch.autocast(device, torch.bfloat16, enabled="bf16" in chosen["precision"]):
            loss = task.training_step(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % steps_a_row == 0:
            loss.item()
            folder.append_row({"step_seconds": (time.perf_counter() - clock) / steps_a_row})
            clock = time.perf_counter()
