"""Time one optimizer step beside fused Adam, and measure state and the wait for a compile.

Prints Markdown tables. Every optimizer is called with its defaults, on a GPU if there is one.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pkgutil import resolve_name

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

OPTIMIZERS = {
    "COCOB": "coinbet.optim:COCOB",
    "Recursive": "coinbet.optim:Recursive",
    "Wager": "coinbet.optim:Wager",
    "Muon": "coinbet.optim.muon:Muon",
    "parameterfree": "parameterfree:COCOB",
    "prodigyopt": "prodigyopt:Prodigy",
    "schedulefree": "schedulefree:AdamWScheduleFree",
}
WARM_UP_STEPS = 3


def torchvision_model(name: str) -> nn.Module:
    from torchvision.models import get_model

    return get_model(name)


def bert_base() -> nn.Module:
    from transformers import BertConfig, BertForPreTraining

    return BertForPreTraining(BertConfig())


def tiny_tensors() -> nn.Module:
    return nn.Sequential(*(nn.Linear(16, 16) for _ in range(500)))


MODELS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": partial(torchvision_model, "resnet50"),
    "bert_base": bert_base,
    "tiny_tensors": tiny_tensors,
    # Held out: nothing in the optimizers was tuned on its shapes.
    "efficientnet_v2_s": partial(torchvision_model, "efficientnet_v2_s"),
}


def shapes_of(model: str) -> list[torch.Size]:
    with torch.device("meta"):
        return [param.shape for param in MODELS[model]().parameters()]


class Workload:
    """Random weights, and for every step random gradients in new tensors, as backward gives."""

    def __init__(self, shapes: list[torch.Size], device: torch.device) -> None:
        torch.manual_seed(0)
        self.device = device
        self.params = [nn.Parameter(0.02 * torch.randn(shape, device=device)) for shape in shapes]
        self.size = sum(shape.numel() for shape in shapes)
        # Cutting from a pool is much quicker than drawing numbers.
        self._noise = 1e-3 * torch.randn(2 * max(s.numel() for s in shapes), device=device)

    def build(self, name: str) -> Optimizer:
        optimizer = resolve_name(OPTIMIZERS[name])(self.params)
        if hasattr(optimizer, "train"):
            optimizer.train()
        return optimizer

    def time_step(self, optimizer: Optimizer) -> float:
        start = int(torch.randint(len(self._noise) // 2, ()))
        for param in self.params:
            param.grad = self._noise[start : start + param.numel()].view_as(param).clone()
        began = self._clock()
        optimizer.step()
        return self._clock() - began

    def _clock(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()


def compare(work: Workload, name: str, seconds: float) -> list[str]:
    """Alternate with Adam step by step, so that both meet the same load on the machine."""
    pair = torch.optim.Adam(work.params, fused=True), work.build(name)
    for _ in range(WARM_UP_STEPS):
        for optimizer in pair:
            work.time_step(optimizer)
    times: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        times.append([work.time_step(optimizer) for optimizer in pair])
    adam, own = (1e3 * statistics.median(column) for column in zip(*times, strict=True))
    state = state_bytes(pair[1]) / work.size
    return [f"{own:.1f}", f"{adam:.1f}", f"{own / adam:.2f}", f"{state:.1f}"]


def state_bytes(optimizer: Optimizer) -> int:
    values = (value for state in optimizer.state.values() for value in state.values())
    storages = (value.untyped_storage() for value in values if isinstance(value, Tensor))
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def compile_wait(name: str, shapes: list[torch.Size], device: torch.device, cache: str) -> float:
    """How much longer the first step of a process takes than that of a second optimizer."""
    # Inductor keeps precompiled headers in the temporary folder, whatever its cache is.
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache, TMPDIR=cache)
    tempfile.tempdir = None
    work = Workload(shapes, device)
    return work.time_step(work.build(name)) - work.time_step(work.build(name))


def cold_and_warm_wait(name: str, device: torch.device) -> list[str]:
    shapes = shapes_of("resnet50")
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        waits = [pool.submit(compile_wait, name, shapes, device, cache).result() for _ in range(2)]
    return [f"{wait:.1f}" for wait in waits]


def describe(device: torch.device) -> str:
    # Imported here: it loads PyTorch's compiler, which a timed first step must load for itself.
    from coinbet.runs.hardware import device_name

    threads = f", {torch.get_num_threads()} threads" if device.type == "cpu" else ""
    return device_name(device) + threads


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS))
    parser.add_argument("--optimizers", nargs="+", choices=OPTIMIZERS, default=list(OPTIMIZERS))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--seconds", type=float, default=3, help="to spend timing each row")
    parser.add_argument("--no-compile-times", action="store_true")
    options = parser.parse_args()
    device = torch.device(options.device)

    print(f"{describe(device)}, torch {torch.__version__}, float32")
    for model in options.models:
        work = Workload(shapes_of(model), device)
        print(f"\n{model}: {work.size:,} weights in {len(work.params)} tensors")
        print_table(
            ["optimizer", "step, ms", "fused Adam, ms", "ratio", "state, bytes a weight"],
            ([name, *compare(work, name, options.seconds)] for name in options.optimizers),
        )
    if not options.no_compile_times:
        ours = [n for n in options.optimizers if OPTIMIZERS[n].startswith("coinbet.optim:")]
        print_table(
            ["optimizer", "cold compile, s", "warm compile, s"],
            ([name, *cold_and_warm_wait(name, device)] for name in ours),
        )


if __name__ == "__main__":
    main()
