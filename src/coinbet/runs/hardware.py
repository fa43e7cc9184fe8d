"""What `auto` means on this machine, for this run."""

import platform
import re
from pathlib import Path

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from coinbet.data.base import Batch
from coinbet.tasks.base import Task

# Compiling a model takes up to a minute and saves a tenth to a third of each step, so it pays
# from about ten minutes of training: this many operations on a few cores, and on one card.
_MODEL_COMPILE_FLOPS = {"cpu": 1e14, "cuda": 1e16}
# The fused step saves about 20 ns a weight on a CPU; on a GPU, it saves the kernel launches.
_OPTIMIZER_COMPILE_UPDATES = 5e8


def best_precision(accelerator: str) -> str:
    if accelerator == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bf16 = accelerator == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if has_bf16 else "32-true"


def model_repays_compile(task: Task, example: Batch, examples: int, accelerator: str) -> bool:
    """Goes by a count of operations: a timing would let one seed give two results."""
    task.eval()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        task.totals(example)
    task.train()
    forward_and_backward = 3 * counter.get_total_flops()
    return forward_and_backward * examples >= _MODEL_COMPILE_FLOPS.get(accelerator, float("inf"))


def optimizer_repays_compile(model: nn.Module, steps: int) -> bool:
    return (
        sum(weights.numel() for weights in model.parameters()) * steps >= _OPTIMIZER_COMPILE_UPDATES
    )


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpu_info = Path("/proc/cpuinfo")
    named = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    processor = named[1] if named else platform.processor()
    return processor if device.type == "cpu" else f"{processor} ({device.type})"
