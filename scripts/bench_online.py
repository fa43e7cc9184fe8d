"""Time the regression study beside Vowpal Wabbit run once for each rate, and measure its memory.

Prints Markdown tables. Ours is the whole command: imports, reading a CSV file, compiling, the sweep
and the page. Vowpal Wabbit gets a file in its own format, no start-up cost, and its binary cache
from the second run on.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import vowpalwabbit

ONLINE = [sys.executable, str(Path(__file__).with_name("online.py"))]
FEATURES = 10
BLOCK = 50_000
VW_LEARNERS = {"pistol": "--pistol", "adagrad": "--adaptive", "sgd": "--sgd"}
VW_OPTIONS = [
    "--quiet",
    "--loss_function=quantile",
    "--min_prediction=-1e9",
    "--max_prediction=1e9",
]


def write_table(path: Path, rows: int, line: str, header: str = "") -> None:
    """A linear target with heavy-tailed noise. `line` formats the target and then the features."""
    random = np.random.default_rng(0)
    truth = random.normal(size=FEATURES)
    with path.open("w") as file:
        file.write(header)
        for start in range(0, rows, BLOCK):
            features = random.normal(size=(min(BLOCK, rows - start), FEATURES))
            targets = features @ truth + random.laplace(size=len(features))
            np.savetxt(file, np.column_stack([targets, features]), line)


def run_ours(folder: Path, rows: int, per_decade: int) -> tuple[float, int, pd.DataFrame]:
    """Seconds, peak resident bytes and results."""
    table, out = folder / f"{rows}.csv", folder / str(rows)
    header = ",".join(["target", *(f"x{i}" for i in range(FEATURES))]) + "\n"
    write_table(table, rows, ",".join(["%.6g"] * (FEATURES + 1)), header)
    command = [
        *ONLINE,
        f"data.path='{table}'",
        f"hydra.run.dir='{out}'",
        f"study.rates={{least:1e-6,most:1e3,per_decade:{per_decade}}}",
        *("study.baselines=[adagrad,sgd]", "study.features=raw", "study.shuffle=false"),
    ]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(process.communicate()[1].decode())
    seconds = time.perf_counter() - began
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak, pd.read_csv(out / "results.csv")


def run_vowpal_wabbit(folder: Path, rows: int, runs: pd.DataFrame) -> tuple[float, list[float]]:
    """Seconds for all the runs, and each one's progressive absolute loss."""
    table = folder / "table.vw"
    write_table(table, rows, "%.6g | " + " ".join(f"{i}:%.6g" for i in range(FEATURES)))
    source = ["--data", str(table), "--cache_file", str(folder / "table.cache")]
    began, losses = time.perf_counter(), []
    for learner, rate in zip(runs["learner"], runs["rate"], strict=True):
        tuning = [] if np.isnan(rate) else ["--learning_rate", str(rate)]
        model = vowpalwabbit.Workspace(
            arg_list=[*source, *VW_OPTIONS, VW_LEARNERS[learner], *tuning]
        )
        losses.append(2 * model.get_sum_loss() / rows)  # Its quantile loss is half of ours.
        model.finish()
    return time.perf_counter() - began, losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--per-decade", type=int, default=2, help="rates, from 1e-6 to 1e3")
    parser.add_argument(
        "--parts", nargs="+", choices=["time", "memory"], default=["time", "memory"]
    )
    options = parser.parse_args()
    rows = options.rows

    with tempfile.TemporaryDirectory() as scratch:
        if "time" in options.parts:
            ours, _, results = run_ours(Path(scratch), rows, options.per_decade)
            theirs, results["vw"] = run_vowpal_wabbit(Path(scratch), rows, results)
            print("\n| rows | runs | ours, s | Vowpal Wabbit, s | ratio |\n|---|---|---|---|---|")
            print(
                f"| {rows:,} | {len(results)} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |"
            )
            print("\n| best loss | ours | Vowpal Wabbit |\n|---|---|---|")
            for learner, best in results.groupby("learner")[["loss", "vw"]].min().iterrows():
                print(f"| {learner} | {best['loss']:.5f} | {best['vw']:.5f} |")
        if "memory" in options.parts:
            print("\n| rows | as float64, MB | peak, MB |\n|---|---|---|")
            for size in (rows // 4, rows, 4 * rows):
                _, peak, _ = run_ours(Path(scratch), size, options.per_decade)
                print(f"| {size:,} | {8 * size * (FEATURES + 1) / 1e6:.0f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    main()
