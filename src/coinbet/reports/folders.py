"""Read run folders as rows of the two tables."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

FORMAT = 1
RUN_KEYS = ("id", "experiment", "optimizer", "knob_name", "schedule", "seed", "max_steps")
DIRECTORIES = re.compile(r"(?<![\w./:])/(?:[^\s/]+/)+")


def read_runs(root: Path) -> Iterator[tuple[Row, list[Row]]]:
    """Yield each run under `root` as a row of runs.csv and its rows of curves.csv."""
    marks = {path.parent for path in root.rglob("r*.json") if path.stem in ("run", "result")}
    for folder in sorted(marks):
        # Tables get shared and committed, so they do not say where `root` is.
        name = folder.relative_to(root.parent).as_posix()
        try:
            run, curve = _read_run(folder)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            # One damaged folder must not hide the other thousand, nor vanish among them.
            run, curve = {"status": "unreadable", "error": f"{type(error).__name__}: {error}"}, []
        error_text = DIRECTORIES.sub(".../", run.get("error") or "")
        yield {"id": name, **run, "folder": name, "error": error_text}, curve


def _read_run(folder: Path) -> tuple[Row, list[Row]]:
    result = _read_record(folder / "result.json") or {"status": "unfinished"}
    run = _read_record(folder / "run.json")
    if run is None:  # The job failed before its data was ready.
        return {key: result.get(key) for key in ("optimizer", "seed", "status", "error")}, []

    curve = _read_curve(folder / "metrics.jsonl", run["id"])
    last = {key: value for row in curve for key, value in row.items()}
    losses = [row["val_loss"] for row in curve if row.get("val_loss") is not None]
    finished = result["status"] == "finished"
    row = {
        # Only a finished run's last values are final ones.
        **(last if finished else {"seconds": last.get("seconds")}),
        "steps": last.get("step", 0),
        **(result.pop("metrics", None) or {}),
        **result,
        **{key: run[key] for key in RUN_KEYS},
        **{key: run.get(key) for key in ("weight_decay", "gradient_clip")},
        **{key: _rounded(run[key]) for key in ("knob", "scale")},
        **_origins(run["origins"]),
        "val_loss": result["val_loss"] if finished else None,
        "lowest_val_loss": min(losses, default=None),
        "declared_variant": run["variant"],
        "settings": json.dumps(dict(run["settings"]), sort_keys=True),
    }
    row.pop("step", None)
    return row, curve


def _read_record(path: Path) -> Row | None:
    if not path.exists():
        return None
    record = json.loads(path.read_bytes())
    if record.pop("format", None) != FORMAT:
        raise ValueError(f"{path.name} is not in format {FORMAT}, which this version reads")
    return record


def _read_curve(path: Path, run_id: str) -> list[Row]:
    """One row a step: its training row and its validation row are merged."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    try:
        rows = json.loads(b"[" + b",".join(lines) + b"]")
    except ValueError:  # A kill can cut the last line short, and only the last.
        rows = json.loads(b"[" + b",".join(lines[:-1]) + b"]")
    by_step: dict[int, Row] = {}
    for row in rows:
        by_step.setdefault(row["step"], {}).update(row, id=run_id)
    return list(by_step.values())


def _origins(origins: list[Row]) -> Row:
    """Each field's distinct values, since a run may be resumed with other code or elsewhere."""

    def distinct(key: str) -> str:
        values = (origin.get(key) for origin in origins)
        texts = (json.dumps(v) if isinstance(v, dict) else str(v) for v in values if v)
        return "; ".join(dict.fromkeys(texts))

    return {key: distinct(key) for key in ("code", "commit", "uncommitted", "device", "versions")}


def _rounded(value: float | None) -> float | None:
    """`scale=0.1` and `optimizer.lr=1e-4` are one setting, though their last bits differ."""
    return None if value is None else float(f"{value:.10g}")
