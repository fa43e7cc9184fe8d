"""Mirror a job's metrics to Weights & Biases, as one W&B run however often the job resumes."""

import json
import math
from pathlib import Path
from typing import Any

import wandb

from coinbet.errors import UserError
from coinbet.reports.wandb_login import require_login as check_login
from coinbet.reports.wandb_login import settings_for

__all__ = ["WandbLog", "check_login"]

# The user asked for metrics. By default the client also sends the host's name and hardware, the
# command line, the console, the git remote, the installed packages and, if allowed, the code.
METRICS_ONLY: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "save_code": False,
    "host": "",
    "program": "coinbet-train",
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}
# W&B takes any other exit code for a failure. A diverged run is a result.
EXIT_CODES = {"finished": 0, "diverged": 0, "failed": 1, "interrupted": 255}


class WandbLog:
    """Logs the run whose run.json holds `run`. None leaves an argument to W&B's own settings."""

    def __init__(
        self,
        folder: Path,
        run: dict[str, Any],
        group: str | None,
        project: str | None,
        entity: str | None,
        mode: str | None,
    ) -> None:
        words = (run["optimizer"], f"scale={run['scale']:g}", run["variant"], f"seed={run['seed']}")
        try:
            self._run = wandb.init(
                id=run["id"],
                resume="allow",
                reinit="create_new",  # Never the run of an earlier job in this process.
                name=" ".join(filter(None, words)),
                group=group,
                project=project,
                entity=entity,
                dir=folder,
                config=_flat_config(run),
                settings=settings_for(mode, **METRICS_ONLY, x_transaction_log_flush_interval=1),
            )
        except wandb.Error as error:
            raise UserError(f"Cannot start a Weights & Biases run: {error}") from error
        self._resumed_after = self._run.summary.get("step", -1)
        self._run.summary["status"] = "running"
        # The client sends in batches, so a killed job takes its last rows with it. Offline there
        # is no asking which ones arrived.
        if not self._run.offline and (earlier := folder / "metrics.jsonl").exists():
            for line in earlier.read_text("utf-8").splitlines():
                self.log(json.loads(line))

    def log(self, row: dict[str, Any]) -> None:
        """Log a row of metrics.jsonl, unless W&B has its step from before a resume."""
        if row["step"] > self._resumed_after:
            # With the step given, its training row and its validation row become one.
            values = {key: math.nan if value is None else value for key, value in row.items()}
            self._run.log(values, step=row["step"])

    def finish(self, result: dict[str, Any] | None) -> None:
        """End the run with the content of result.json, or with None if it was interrupted."""
        summary = dict(result or {"status": "interrupted", "val_loss": None})
        summary = (summary.pop("metrics", None) or {}) | summary
        for key in ("format", "error"):  # An error's text can hold local paths.
            summary.pop(key, None)
        # W&B holds the last step back, and would write it over the summary on exit.
        self._run.log({}, commit=True)
        self._run.summary.update(summary)
        self._run.finish(exit_code=EXIT_CODES[summary["status"]])


def _flat_config(run: dict[str, Any]) -> dict[str, Any]:
    """W&B's reports cannot group by a key with a dot in it, nor by a null or empty value."""
    own = {key: value for key, value in run.items() if not isinstance(value, dict | list)}
    return {
        key.replace(".", "_"): "none" if value in (None, "") else value
        for key, value in (run["settings"] | own).items()
        if key not in ("format", "id")
    }
