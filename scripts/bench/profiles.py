"""How much of a pass is matrix products and convolutions, which no script can make quicker."""

from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import profile

from bench import stock
from bench.configs import config_of, data_of, task_of
from bench.inputs import Inputs
from bench.throughput import overrides_for, seconds_of
from coinbet.runs.process_setup import keep_freed_memory

HEADER = ["experiment", "stock's pass, ms", "its products", "our products", "stock / our products"]
_PRODUCTS = {"mm", "addmm", "bmm", "convolution", "convolution_backward"}
_PASSES = 3


def products(experiment: str, inputs: Inputs) -> list[str]:
    """Both uncompiled: the compiler leaves the products to the same libraries."""
    config = config_of(overrides_for(experiment, inputs))
    data, device = data_of(config), config["trainer"]["accelerator"]
    theirs = stock.Stock(stock.model_for(config, data), careful=False).to(device)
    batch = next(iter(stock.loader_for(config, data, "train")))
    batch = theirs.transfer_batch_to_device(batch, torch.device(device), 0)
    whole, their_products = _profile(lambda: theirs.training_step(batch), config)

    keep_freed_memory()
    task = task_of(config, data)
    own = data.batch(next(data.training_passes(range(1), rank=0)))
    own = data.on_after_batch_transfer({name: t.to(device) for name, t in own.items()}, 0)
    _, our_products = _profile(lambda: task.loss(own), config)
    times = (f"{1e3 * seconds:,.1f}" for seconds in (whole, their_products, our_products))
    return [experiment, *times, f"{whole / our_products:.2f}"]


def _profile(loss: Callable[[], torch.Tensor], config: Any) -> tuple[float, float]:
    """Seconds for a forward and backward pass, and for the products in it."""
    device, in_bf16 = config["trainer"]["accelerator"], "bf16" in config["trainer"]["precision"]

    def one_pass() -> None:
        with torch.autocast(device, torch.bfloat16, enabled=in_bf16):
            value = loss()
        value.backward()

    one_pass()
    with profile() as found:
        whole = sum(seconds_of(one_pass, device) for _ in range(_PASSES))
    # An operator's own entry and autocast's wrapper around it have the same name.
    innermost = (
        event
        for event in found.events()
        if event.name.removeprefix("aten::") in _PRODUCTS
        and all(child.name != event.name for child in event.cpu_children)
    )
    microseconds = sum(
        event.cpu_time_total if device == "cpu" else event.device_time_total for event in innermost
    )
    return whole / _PASSES, microseconds / 1e6 / _PASSES
