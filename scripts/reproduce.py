"""Run the study behind docs/results, and rebuild its tables and figures.

A run that is in the tables is never run again, so give --tables a new folder to repeat them all.
"""

import argparse
from pathlib import Path

from study import plan
from study.running import Study

REPO = Path(__file__).parents[1]


def main() -> None:
    parts = plan.parts()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("overrides", nargs="*", help="for every sweep, such as sweep.jobs_per_gpu=8")
    add("--tables", type=Path, default=REPO / "docs/results", help="default: docs/results")
    add("--work", type=Path, default=Path("multirun/study"), help="default: %(default)s")
    add("--data", type=Path, help="holds ptb, lm1b, wikipedia, cifar10, mnist, imdb; default: hub")
    add("--parts", nargs="*", choices=parts, default=list(parts), help="none: train nothing")
    add("--experiments", nargs="+", help="only these")
    add("--optimizers", nargs="+", help="only these")
    add("--list", action="store_true", help="print the jobs that could run now, and stop")
    options = parser.parse_args()

    arms = [
        arm
        for part in options.parts
        for arm in parts[part]
        if arm.experiment in (options.experiments or [arm.experiment])
        and arm.optimizer in (options.optimizers or [arm.optimizer])
    ]
    study = Study(options.tables, options.work, options.data, options.overrides)
    if options.list:
        print(*study.lacking(arms), sep="\n")
    else:
        study.complete(arms)


if __name__ == "__main__":
    main()
