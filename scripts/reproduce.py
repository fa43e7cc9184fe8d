"""Run the study behind docs/results, and rebuild its tables and figures.

A run that is in the tables is never run again, so give --tables a new folder to repeat them all.
"""

import argparse
from pathlib import Path

from study import pages, plan
from study.running import Study

from coinbet.reports.tables import load

REPO = Path(__file__).resolve().parents[1]
RESULTS = REPO / "docs/results"


def main() -> None:
    parts = plan.parts()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("overrides", nargs="*", help="for every sweep, such as sweep.jobs_per_gpu=8")
    add("--tables", type=Path, default=RESULTS, help="default: docs/results")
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
        return
    study.complete(arms)
    tables = load([options.tables])
    if options.tables.resolve() == RESULTS:
        shown = [REPO / "README.md", *RESULTS.glob("*.md")]
    else:  # the prose was written about the kept runs, so other runs get the tables alone
        shown = [options.tables / "tables.md"]
        shown[0].write_text(pages.BARE_PAGE)
    pages.rebuild(tables, options.tables, shown)


if __name__ == "__main__":
    main()
