"""Time training through `train.py`, side by side with the script a researcher would write.

Prints Markdown tables. It runs on a GPU if there is one.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import torch
from bench import overheads, pauses, profiles, throughput
from bench.configs import config_of
from bench.inputs import Inputs, gather
from bench_optimizers import describe, print_table
from study.plan import SMALL

PARTS = [
    "throughput",
    "optimizers",
    "loading",
    "starting",
    "loop",
    "sweep",
    "scaling",
    "pauses",
    "profile",
]


def time_throughput(options: argparse.Namespace, inputs: Inputs, scratch: Path) -> None:
    names, count = options.experiments, options.together
    groups = (names[start : start + count] for start in range(0, len(names), count))
    shown, kept = itertools.tee(
        row
        for group in groups
        for row in throughput.compare(group, inputs, scratch, options.seconds)
    )
    print_table(throughput.HEADER, shown)
    rates = {row[0]: float(row[2].replace(",", "")) for row in kept if "small" not in row[0]}
    if rates:
        print_table(
            ["experiment", "its batch", "Adam's step, s", "Recursive", "COCOB"],
            (throughput.optimizer_costs(name, inputs, rate) for name, rate in rates.items()),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    known = list(throughput.CPU_BATCH)
    parser.add_argument("--experiments", nargs="+", choices=known, default=known)
    parser.add_argument("--small", nargs="+", choices=SMALL, default=SMALL, help="for optimizers")
    parser.add_argument(
        "--data", type=Path, help="holds ptb, lm1b, wikipedia and imagenet-jpegs; default: made up"
    )
    parser.add_argument("--seconds", type=float, default=6, help="of steps, for each contender")
    parser.add_argument(
        "--together", type=int, default=1, help="experiments to warm up at once, if memory allows"
    )
    parser.add_argument("--sweep-steps", type=int, help="default: the experiment's own")
    parser.add_argument("--stock-runs", type=int, default=2, help="to time, of the sweep's 16")
    options = parser.parse_args()

    trainer = config_of([])["trainer"]
    hardware = describe(torch.device(trainer["accelerator"]))
    print(f"{hardware}, torch {torch.__version__}, {trainer['precision']}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        inputs = gather(options.data, scratch)
        if "throughput" in options.parts:
            time_throughput(options, inputs, scratch)
        tables = {
            "optimizers": (
                [
                    "experiment",
                    "Adam, ms",
                    *(f"× with {name}" for name in throughput.OPTIMIZERS[1:]),
                ],
                (
                    throughput.by_optimizer(e, inputs, scratch, options.seconds)
                    for e in options.small
                ),
            ),
            "loading": (["loader", "images/s", "× ImageFolder"], throughput.image_loading(inputs)),
            "starting": (["command", "s"], overheads.starting(inputs, scratch)),
            "loop": (["what", "adds"], overheads.above_bare_loop(inputs, scratch, options.seconds)),
            "sweep": (
                ["16 jobs, ours, s", "stock in turn, s", "ratio"],
                overheads.sweep(inputs, scratch, options.sweep_steps, options.stock_runs),
            ),
            "scaling": (
                ["tokenising for", "million words", "s", "peak MB"],
                overheads.scaling(inputs, scratch),
            ),
            "profile": (
                profiles.HEADER,
                (profiles.products(e, inputs) for e in options.experiments),
            ),
            "pauses": (pauses.HEADER, pauses.between_steps(inputs, scratch)),
        }
        for part, (header, rows) in tables.items():
            if part in options.parts:
                print_table(header, rows)


if __name__ == "__main__":
    main()
