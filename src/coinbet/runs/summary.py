"""`result.json`, from the metrics by step, and the few lines that a run ends with."""

import statistics
from pathlib import Path

from coinbet.runs.folder import Record
from coinbet.runs.job import Job


def result_of(job: Job, rows: list[Record], resumed_from: int, error: str | None = None) -> Record:
    latest = {key: value for row in rows for key, value in row.items()}
    diverged = any(latest.get(key, 0) is None for key in ("train_loss", "val_loss"))
    status = "failed" if error else "diverged" if diverged else "finished"
    finals = ("train_", "val_", "test_") if status == "finished" else ()
    step_times = [row["step_seconds"] for row in rows if "step_seconds" in row]
    return {
        "status": status,
        "optimizer": job.choices["optimizer"],
        "seed": job.config.get("seed"),
        "steps": latest.get("step", 0),
        "val_loss": latest["val_loss"] if status == "finished" else None,
        "step_seconds": statistics.median(step_times) if step_times else None,
        "resumed_from_step": resumed_from,
        "skipped_steps": int(latest.get("skipped_steps") or 0),
        "seconds": latest.get("seconds", 0),
        "metrics": {key: value for key, value in latest.items() if key.startswith(finals)},
        "error": error,
    }


def summary(result: Record, folder: Path) -> str:
    lines = [
        f"{result['optimizer']} {result['status']} after {result['steps']:,} steps "
        f"in {result['seconds']:.1f} s ({1000 * result['step_seconds']:.1f} ms a step)"
    ]
    for split in ("train", "val", "test"):
        if figures := [
            f"{key} {'overflows' if value is None else format(value, '.5g')}"
            for key, value in result["metrics"].items()
            if key.startswith(f"{split}_")
        ]:
            lines.append("  " + ", ".join(figures))
    if result["skipped_steps"]:
        lines.append(f"  skipped {result['skipped_steps']} steps whose gradients were not finite")
    return "\n".join([*lines, f"  run folder: {folder}"])
