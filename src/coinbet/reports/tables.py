"""runs.csv and curves.csv: all that a report is computed from."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from coinbet.errors import UserError
from coinbet.reports.csv_files import read_csv, write_csv
from coinbet.reports.folders import read_runs
from coinbet.reports.variants import as_text, full_variants

# The columns of runs.csv, on either side of the metrics.
LEADING = {
    "experiment": str,
    "optimizer": str,
    "knob_name": str,
    "knob": float,
    "scale": float,
    "schedule": str,
    "variant": str,
    "seed": int,
    "steps": int,
    "status": str,
    "counted": bool,
    "val_loss": float,
    "lowest_val_loss": float,
}
TRAILING = {
    "seconds": float,
    "step_seconds": float,
    "skipped_steps": int,
    "resumed_from_step": int,
    "max_steps": int,
    "weight_decay": float,
    "gradient_clip": float,
    **dict.fromkeys(("error", "id", "folder", "device", "code", "commit", "uncommitted"), str),
    **dict.fromkeys(("versions", "declared_variant", "settings"), str),
}
CURVE_COLUMNS = {"id": str, "step": int, "seconds": float}
TEXT = [name for name, kind in (LEADING | TRAILING).items() if kind is str]

SERIES = ["experiment", "optimizer", "schedule", "variant"]
RESULTS = ("diverged", "finished")  # The statuses that say something about a setting.


@dataclass(frozen=True)
class Tables:
    runs: pd.DataFrame  # One row a run.
    curves: pd.DataFrame  # One row a run and logged step, joined to `runs` by `id`.

    @property
    def metrics(self) -> list[str]:
        others = (name for name in self.runs if name not in LEADING | TRAILING)
        return ["val_loss", "lowest_val_loss", *others]

    def only(self, filters: Iterable[str]) -> "Tables":
        """The runs that pass every filter of the form KEY=VALUE[,VALUE...]."""
        runs = self.runs
        for text in filters:
            key, equals, patterns = text.partition("=")
            if not equals:
                raise UserError(f"--only takes KEY=VALUE, such as optimizer=adam,cocob, not {text}")
            values = _column_or_setting(runs, key)
            runs = runs[[_matches(value, patterns.split(",")) for value in values]]
            if runs.empty:
                seen = ", ".join(sorted({repr(as_text(value)) for value in values}))
                raise UserError(f"No run is left by --only {text}. The values of {key}: {seen}")
        return _assemble(runs, self.curves)

    def write(self, folder: Path) -> None:
        write_csv(self.curves, folder / "curves.csv")
        write_csv(self.runs, folder / "runs.csv")


def load(folders: Sequence[Path]) -> Tables:
    """Gather the runs under the folders, and those in the tables of earlier reports."""
    sources = [source for folder in folders for source in _read_folder(folder)]
    runs = pd.concat([runs.assign(_source=n) for n, (runs, _) in enumerate(sources)])
    # Copies of one run: keep the one that got furthest, with the curve from the same source.
    runs = runs.assign(_ended=runs["status"].isin(RESULTS))
    runs = runs.sort_values(["_ended", "steps"], na_position="first", kind="stable")
    runs = runs.drop_duplicates("id", keep="last")
    # A job that failed before it had an id is known by its folder, until a run there has one.
    runs = runs[(runs["id"] != runs["folder"]) | ~runs["folder"].duplicated(keep=False)]
    curves = pd.concat(
        curves[curves["id"].isin(runs.loc[runs["_source"] == n, "id"])]
        for n, (_, curves) in enumerate(sources)
    )
    curves = curves.drop_duplicates(["id", "step"], keep="last")
    return _assemble(runs.drop(columns=["_source", "_ended"]), curves)


def holds_tables(folder: Path) -> bool:
    return (folder / "runs.csv").is_file()


def _read_folder(folder: Path) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    sources = []
    if holds_tables(folder):
        runs = _read_table(folder / "runs.csv", LEADING | TRAILING)
        sources.append((runs, _read_table(folder / "curves.csv", CURVE_COLUMNS)))
    if found := list(read_runs(folder.resolve())):
        runs = pd.DataFrame([run for run, _ in found])
        curves = pd.DataFrame([row for _, curve in found for row in curve])
        sources.append((_typed(runs, LEADING | TRAILING), _typed(curves, CURVE_COLUMNS)))
    if not sources:
        raise UserError(f"{folder} holds no runs: no run.json at any depth, and no runs.csv")
    return sources


def _read_table(path: Path, columns: dict[str, Any]) -> pd.DataFrame:
    try:
        table = read_csv(path, TEXT)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    if missing := [name for name in columns if name not in table]:
        raise UserError(f"{path} is not a report's table: it lacks {', '.join(missing)}")
    return _typed(table, columns)


def _typed(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """The table with all of `columns`, in their types. Any other column is a metric."""
    table = table.reindex(columns=list(dict.fromkeys([*columns, *table])))
    for name in table:
        kind = columns.get(name, float)
        if kind is str:
            table[name] = table[name].astype(object).fillna("").astype(str)
        else:
            numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
            numbers = numbers.where(numbers.abs() < math.inf)
            table[name] = numbers.astype("Int64") if kind is int else numbers
    return table


def _assemble(runs: pd.DataFrame, curves: pd.DataFrame) -> Tables:
    """Fill in the columns that depend on the other runs, and give both tables a fixed order."""
    runs = runs.assign(variant=full_variants(runs))
    runs = runs.sort_values([*SERIES, "scale", "seed", "folder", "id"], ignore_index=True)
    # A seed that was run twice is one seed. If either try diverged, that one counts, so that
    # running again cannot hide it; otherwise the last, which in dated folders is the newest.
    results = runs[runs["status"].isin(RESULTS)]
    results = results.sort_values("status", key=lambda s: s == "diverged", kind="stable")
    counted = results.drop_duplicates([*SERIES, "scale", "seed"], keep="last")
    runs["counted"] = runs.index.isin(counted.index)

    curves = curves[curves["id"].isin(runs["id"])].sort_values(["id", "step"], ignore_index=True)
    return Tables(
        runs[[*LEADING, *_metrics_in(runs, LEADING | TRAILING), *TRAILING]],
        curves[[*CURVE_COLUMNS, *_metrics_in(curves, CURVE_COLUMNS)]],
    )


def _metrics_in(table: pd.DataFrame, fixed: dict[str, Any]) -> list[str]:
    return sorted(name for name in table if name not in fixed and table[name].notna().any())


def _column_or_setting(runs: pd.DataFrame, key: str) -> list[Any]:
    if key in runs:
        return [None if pd.isna(value) else value for value in runs[key].tolist()]
    settings = [json.loads(text or "{}") for text in runs["settings"]]
    if not any(key in own for own in settings):
        known = ", ".join([*LEADING, *sorted({name for own in settings for name in own})])
        raise UserError(f"--only knows no key {key}. Try one of: {known}")
    return [own.get(key) for own in settings]


def _matches(value: Any, patterns: list[str]) -> bool:
    if isinstance(value, int | float) and value in pd.to_numeric(patterns, errors="coerce"):
        return True  # 1e-2 is 0.01
    text = as_text(value)
    return any(text == pattern or fnmatchcase(text, pattern) for pattern in patterns)
