"""Bring the pages' tables and the figures up to date with runs.csv and curves.csv."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from coinbet.reports import figures
from coinbet.reports.tables import Tables
from study import plan, tutorial_tables, wager_tables
from study.figures import all_figures
from study.tutorial_tables import Rows, settings

TABLES: dict[str, Callable[[pd.DataFrame], Rows]] = {
    "headline": wager_tables.headline,
    "verdicts": tutorial_tables.verdicts,
    "settings": partial(settings, arms=plan.parts()["claims"]),
    "length": tutorial_tables.by_length,
    "tweaks": tutorial_tables.tweaks,
    "full-size": tutorial_tables.full_size,
    "kingma-and-ba": tutorial_tables.kingma_and_ba,
    "kingma-and-ba-settings": partial(settings, arms=plan.parts()["convex"]),
    "wager-targets": wager_tables.targets,
    "wager-conditions": wager_tables.other_conditions,
}
BARE_PAGE = "".join(f"## {name}\n\n<!-- table: {name} -->\n<!-- end -->\n\n" for name in TABLES)
_PLACE = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown(name: str, runs: pd.DataFrame) -> str:
    header, *rows = TABLES[name](runs)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def filled_in(page: str, runs: pd.DataFrame) -> str:
    return _PLACE.sub(lambda place: place[1] + markdown(place[2], runs) + place[3], page)


def rebuild(tables: Tables, folder: Path, pages: list[Path]) -> None:
    for page in pages:
        page.write_text(filled_in(page.read_text("utf-8"), tables.runs), "utf-8")
    (folder / "figures").mkdir(exist_ok=True)
    for name, panel in all_figures(tables):
        if panel.lines:
            figures.save(panel, folder / "figures" / name)
