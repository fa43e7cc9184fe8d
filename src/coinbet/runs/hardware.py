"""What `auto` means on this machine, for this run."""

import math
import platform
import re
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from coinbet.data.base import Batch
from coinbet.tasks.base import Task

# Arithmetic from which a compile repays its wait, on a core or two and on one card. A model
# takes up to a minute to compile; the loss and the optimizer's step are one kernel each.
_MODEL_COMPILE_FLOPS = {"cpu": 1e14, "cuda": 1e16}
_KERNEL_COMPILE_FLOPS = {"cpu": 2e12, "cuda": 1e15}
# The fused step saves about 20 ns a weight on a CPU.
_OPTIMIZER_COMPILE_UPDATES = 5e8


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
        "optimizer": updates >= _OPTIMIZER_COMPILE_UPDATES,
    }


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpu_info = Path("/proc/cpuinfo")
    named = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    processor = named[1] if named else platform.processor()
    return processor if device.type == "cpu" else f"{processor} ({device.type})"
