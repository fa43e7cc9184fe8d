"""What `auto` means on this machine, for this run."""

import math
import platform
import re
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from coinbet.data.base import Batch
from coinbet.tasks.base import Task

# Arithmetic from which a compile repays its wait, on a core or two and on one card. A model
# takes up to a minute to compile; the loss and the optimizer's step are one kernel each.
_MODEL_COMPILE_FLOPS = {"cpu": 1e14, "cuda": 1e16}
_KERNEL_COMPILE_FLOPS = {"cpu": 2e12, "cuda": 1e15}
# The fused step saves about 20 ns a weight on a CPU and, by its memory traffic, 0.2 on a card.
_OPTIMIZER_COMPILE_UPDATES = {"cpu": 5e8, "cuda": 5e10}
# Code that is known to take the same path for every batch. Somebody else's may not.
_REPLAYABLE = ("coinbet.", "torchvision.models.resnet")


def best_precision(accelerator: str) -> str:
    if accelerator == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bf16 = accelerator == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if has_bf16 else "32-true"


def worth_compiling(
    task: Task, example: Batch, examples: int, steps: int, accelerator: str
) -> dict[str, bool]:
    """Goes by counts of operations: a timing would let one seed give two results."""
    task.eval()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        task.totals(example)
    task.train()
    flops = 3 * counter.get_total_flops() * examples  # the backward pass costs two forward ones
    updates = sum(weights.numel() for weights in task.parameters()) * steps
    return {
        "model": flops >= _MODEL_COMPILE_FLOPS.get(accelerator, math.inf),
        "loss": flops >= _KERNEL_COMPILE_FLOPS.get(accelerator, math.inf),
        "optimizer": updates >= _OPTIMIZER_COMPILE_UPDATES.get(accelerator, math.inf),
    }


def can_replay(config: dict[str, Any], chosen: dict[str, Any]) -> bool:
    """Whether a pass may run as a CUDA graph.

    A graph ends with all gradients at once, so DDP could not send some while it computes others.
    And float16 must scale the loss before its gradients are taken.
    """
    return (
        chosen["accelerator"] == "cuda"
        and chosen["trainer.devices"] * chosen["trainer.num_nodes"] == 1
        and chosen["precision"] in ("bf16-mixed", "32-true")
        and all(config[part]["_target_"].startswith(_REPLAYABLE) for part in ("task", "model"))
    )


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpu_info = Path("/proc/cpuinfo")
    named = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    processor = named[1] if named else platform.processor()
    return processor if device.type == "cpu" else f"{processor} ({device.type})"
