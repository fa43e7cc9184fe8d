"""Compare the runs under one or more folders, in a page that works offline."""

import argparse
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from coinbet.errors import UserError
from coinbet.reports import page
from coinbet.reports.findings import MARGIN, describe
from coinbet.reports.tables import holds_tables, load


def main(argv: Sequence[str] | None = None) -> None:
    try:
        _report(_parser().parse_args(argv))
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")


def _report(args: argparse.Namespace) -> None:
    out = args.out or args.folders[0] / "report"
    if args.only and holds_tables(out) and any(out.samefile(folder) for folder in args.folders):
        raise UserError(f"--only would drop runs from the tables in {out}: choose another --out")

    tables = load(args.folders)
    if args.out and holds_tables(out):  # they may be all that is left of their runs
        kept = load([out]).runs
        if (kept["counted"] & ~kept["id"].isin(tables.runs["id"])).any():
            raise UserError(
                f"{out} holds other runs: name it as a FOLDER too, or choose another --out"
            )
    if args.only:
        tables = tables.only(args.only)
    document = describe(tables, args.metric, args.margin)
    out.mkdir(parents=True, exist_ok=True)
    tables.write(out)
    print(document.summary, page.write(document, out), sep="\n")

    if args.wandb:
        from coinbet.reports import wandb_report  # Slow to import, and only for those who ask.

        print(wandb_report.save(document, *args.wandb))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "folders",
        nargs="+",
        type=Path,
        metavar="FOLDER",
        help="holds run folders at any depth, or an earlier report's runs.csv and curves.csv",
    )
    add(
        "--metric",
        default="val_loss",
        help="what to show, such as top1, perplexity or train_loss (default: %(default)s)",
    )
    add(
        "--only",
        action="append",
        metavar="KEY=VALUE",
        help="keep the runs that match, as in optimizer=adam,cocob; may be repeated",
    )
    add(
        "--margin",
        type=_margin,
        default=MARGIN,
        help="the share by which a loss may exceed the best Adam's (default: %(default)s)",
    )
    add("--out", type=Path, help="where to write (default: report, in the first FOLDER)")
    add("--wandb", type=_project, metavar="ENTITY/PROJECT", help="also save it as a W&B report")
    return parser


def _margin(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a share, such as 0.1 for 10%, not {text}")


def _project(text: str) -> list[str]:
    if not re.fullmatch(r"[^/]+/[^/]+", text):
        raise argparse.ArgumentTypeError(f"expected ENTITY/PROJECT, not {text}")
    return text.split("/")
