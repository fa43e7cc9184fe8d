"""Samples a second, through `train.py` with its defaults and through the two baselines."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import torch
from PIL import Image
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

from bench.configs import config_of, data_of, task_of
from bench.contenders import Contender, time_in_turns, warm_up
from bench.inputs import Inputs
from bench.processes import BASELINE, TRAIN
from bench.stock import image_folder
from coinbet.optim import registry

# One pass a step. A CPU gets a smaller one than a card, which takes the experiment's own.
CPU_BATCH = {
    "bert_base": 16,
    "bert_small": None,
    "transformer_lm1b": 8,
    "transformer_ptb": 16,
    "transformer_lm1b_small": None,
    "transformer_ptb_small": None,
    "resnet50_imagenet": 32,
}
OPTIMIZERS = ("adam", "recursive", "cocob", "wager", "muon", "prodigy", "schedule_free", "mechanic")
HEADER = [
    "experiment",
    "batch",
    "ours, samples/s",
    "× stock",
    "× careful",
    "peak MB, ours / stock",
    "share of peak arithmetic",
]


def overrides_for(experiment: str, inputs: Inputs) -> list[str]:
    overrides = [f"experiment={experiment}", f"data.path='{inputs.path_for(experiment)}'"]
    config = config_of(overrides)
    batch = config["data"]["device_batch_size"] or config["data"]["batch_size"]
    if config["trainer"]["accelerator"] == "cpu":
        batch = CPU_BATCH[experiment] or batch
    # The same number of examples as the real run, so that `compile=auto` decides as it would there.
    steps = config["trainer"]["max_steps"] * config["data"]["batch_size"] // batch
    return [*overrides, f"data.batch_size={batch}", f"trainer.max_steps={steps}"]


def compare(
    experiments: list[str], inputs: Inputs, scratch: Path, seconds: float
) -> Iterator[list[str]]:
    """All the experiments' contenders are in memory at once."""
    overrides = {experiment: overrides_for(experiment, inputs) for experiment in experiments}
    configs = {experiment: config_of(overrides[experiment]) for experiment in experiments}
    flops = {name: _flops_an_example(config) for name, config in configs.items()}
    trainer = configs[experiments[0]]["trainer"]
    on_gpu = trainer["accelerator"] != "cpu"

    def start(experiment: str, kind: str) -> Contender:
        folder = scratch / f"{experiment}-{kind}"
        settings = [*overrides[experiment], rows_apart(trainer)]
        if kind != "ours":
            return Contender([*BASELINE, kind, str(folder), *settings], folder)
        return start_ours([*settings, "optimizer=adam"], folder)

    with ExitStack() as running:
        fields = {
            name: [running.enter_context(start(name, k)) for k in ("ours", "stock", "careful")]
            for name in experiments
        }
        warm_up([contender for field in fields.values() for contender in field])
        peak = peak_flops(trainer) if on_gpu else None
        for experiment, field in fields.items():
            time_in_turns(field, seconds)
            (ours, stock, careful), batch = field, configs[experiment]["data"]["batch_size"]
            rate = batch / ours.step_seconds
            yield [
                experiment,
                str(batch),
                f"{rate:,.1f}",
                f"{stock.step_seconds / ours.step_seconds:.2f}",
                f"{careful.step_seconds / ours.step_seconds:.2f}",
                f"{ours.peak_bytes / 1e6:,.0f} / {stock.peak_bytes / 1e6:,.0f}",
                f"{rate * flops[experiment] / peak:.1%} of {peak / 1e12:.0f} TFLOP/s"
                if peak
                else "",
            ]


def by_optimizer(experiment: str, inputs: Inputs, scratch: Path, seconds: float) -> list[str]:
    """A whole step of the experiment as it stands, with each of `OPTIMIZERS`."""
    overrides = [f"experiment={experiment}", f"data.path='{inputs.path_for(experiment)}'"]
    overrides.append(rows_apart(config_of(overrides)["trainer"]))
    with ExitStack() as running:
        field = [
            running.enter_context(
                start_ours([*overrides, f"optimizer={name}"], scratch / f"{experiment}-{name}")
            )
            for name in OPTIMIZERS
        ]
        warm_up(field)
        time_in_turns(field, seconds)
    adam, *others = (contender.step_seconds for contender in field)
    return [experiment, f"{1e3 * adam:.3g}", *(f"{own / adam:.2f}" for own in others)]


def rows_apart(trainer: dict) -> str:
    """A row makes a GPU's queue run empty, so there they are as far apart as by default."""
    return f"trainer.log_every_n_steps={1 if trainer['accelerator'] == 'cpu' else 10}"


def start_ours(overrides: list[str], folder: Path) -> Contender:
    no_pauses = ["trainer.val_check_interval=1000000", "checkpoint.every_n_steps=1000000"]
    return Contender([*TRAIN, *overrides, *no_pauses, f"hydra.run.dir={folder}"], folder)


def peak_flops(trainer: dict) -> float:
    """The best rate of one large matrix product, which no model can beat."""
    device, size = trainer["accelerator"], 8192
    dtype = torch.bfloat16 if "bf16" in trainer["precision"] else torch.float32
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    return 2 * size**3 / min(seconds_of(lambda: matrix @ matrix, device) for _ in range(10))


def optimizer_costs(experiment: str, inputs: Inputs, samples_a_second: float) -> list[str]:
    """What a bettor's step adds to Adam's, as a share of a step at the experiment's own batch."""
    config = config_of([f"experiment={experiment}", f"data.path='{inputs.path_for(experiment)}'"])
    model, device = task_of(config, data_of(config)).model, config["trainer"]["accelerator"]
    names = ["adam", "recursive", "cocob"]
    optimizers = [registry.build(name, model, {}, total_steps=1, compile=True) for name in names]
    times = []
    for _ in range(9):
        for weights in model.parameters():
            weights.grad = 1e-3 * torch.randn_like(weights)
        times.append([seconds_of(optimizer.step, device) for optimizer in optimizers])
    adam, *bettors = map(statistics.median, zip(*times[2:], strict=True))
    batch = config["data"]["batch_size"]
    step = batch / samples_a_second
    return [
        experiment,
        str(batch),
        f"{step:.3g}",
        *(f"{(own - adam) / step:+.1%}" for own in bettors),
    ]


def image_loading(inputs: Inputs) -> Iterator[list[str]]:
    """Alternates batches of the two loaders, in this process and on one thread."""
    config = config_of(["experiment=resnet50_imagenet", f"data.path='{inputs.photos}'"])
    data = data_of(config)
    size, images = data.layout.pass_size, data.splits["train"]
    ours = map(data.batch, data.training_passes(range(100), rank=0))
    stock = iter(
        DataLoader(image_folder(f"{inputs.photos}/train", data.image_size), size, shuffle=True)
    )
    files = iter(images.store.name(row) for row in images.rows)

    def decode_only() -> None:
        for _ in range(size):
            Image.open(next(files)).load()

    loaders = {"ImageFolder": stock.__next__, "ours": ours.__next__, "decoding alone": decode_only}
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    times = [[seconds_of(load, "cpu") for load in loaders.values()] for _ in range(30)]
    torch.set_num_threads(threads)
    means = [statistics.mean(column) for column in zip(*times, strict=True)]
    for name, mean in zip(loaders, means, strict=True):
        yield [name, f"{size / mean:,.0f}", f"{means[0] / mean:.2f}"]


def seconds_of(work: Callable[[], object], device: str) -> float:
    wait = torch.get_device_module(device).synchronize
    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


def _flops_an_example(config: dict) -> float:
    data = data_of(config)
    task, device = task_of(config, data), config["trainer"]["accelerator"]
    example = data.batch(next(data.training_passes(range(1), rank=0)).share(0, 1))
    example = data.on_after_batch_transfer({k: v.to(device) for k, v in example.items()}, 0)
    with FlopCounterMode(display=False) as counter:
        task.loss(example).backward()
    return counter.get_total_flops()
