"""The logger with the real client: offline through its files, online against a loopback server."""

import json
import os
import socket
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import wandb

from coinbet.errors import UserError
from coinbet.reports.analysis import comparisons
from coinbet.reports.tables import load
from coinbet.runs.wandb_log import WandbLog, check_login
from tests.reports.folders import run_record
from tests.reports.wandb_server import serve

TRAIN = Path(__file__).parents[2] / "train.py"
FINISHED = {"status": "finished", "val_loss": 0.125, "metrics": {"val_top1": 0.9}}


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with serve(monkeypatch, tmp_path) as server:
        yield server


def job(folder, run, mode, steps, result):
    folder.mkdir(exist_ok=True)
    log = WandbLog(folder, run, "my-sweep", "lab", "team", mode)
    for step in steps:
        log.log({"step": step, "train_loss": 2 / step})
        log.log({"step": step, "val_loss": 1 / step})
    log.finish(result)


def read_offline(folder):
    """The records of the one offline run in `folder` by type, decoded by W&B's own reader."""
    [path] = folder.glob("wandb/offline-run-*/*.wandb")
    reader = [wandb.util.get_core_path(), "leet", "inspect", "--no-observability", "--json"]
    command = [*reader, "--run-file", path, folder / "wandb"]
    records = defaultdict(list)
    for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
        record = json.loads(line)
        records[record["type"]].append(record[record["type"]])
    records["summary"] = {k: v for s in records["summary"] for k, v in s.get("update", {}).items()}
    return records


def test_offline_jobs_of_one_process_are_separate_runs_with_the_right_state(
    tmp_path, monkeypatch, server
):
    monkeypatch.delenv("WANDB_API_KEY")
    check_login("offline")
    endings = {
        "finished": (FINISHED, 0),
        "diverged": ({"status": "diverged", "val_loss": None, "metrics": {}}, 0),
        "failed": ({"status": "failed", "val_loss": None, "metrics": {}, "error": "no disk"}, 1),
        "interrupted": (None, 255),
    }
    for seed, (status, (result, exit_code)) in enumerate(endings.items()):
        run = run_record("adam", 10.0, seed)
        job(tmp_path / status, run, "offline", [10, 20], result)

        records = read_offline(tmp_path / status)
        [start] = records["run"]
        assert (start["run_id"], start["run_group"]) == (run["id"], "my-sweep")
        config = start["config"]["update"]
        expected = {"optimizer": "adam", "scale": 10, "seed": seed, "trainer_max_steps": 100}
        assert config.items() >= expected.items()
        assert not any("." in key or value in (None, "") for key, value in config.items())
        rows = [record["item"] for record in records["history"]]
        assert [(row["_step"], row["train_loss"], row["val_loss"]) for row in rows] == [
            (10, 0.2, 0.1),
            (20, 0.1, 0.05),
        ]
        assert records["summary"]["status"] == status
        assert records["summary"]["val_loss"] == (0.125 if status == "finished" else None)
        assert [record["exit_code"] for record in records["exit"]] == [exit_code]
    assert server.received == []


@pytest.mark.slow
def test_a_sweep_logs_one_run_a_job_and_agrees_with_its_report(tmp_path, monkeypatch, server):
    monkeypatch.delenv("WANDB_API_KEY")
    overrides = "optimizer=adam,recursive trainer.max_steps=20 logger=wandb logger.mode=offline"
    one_process = ["hydra.launcher.n_jobs=1", "hydra.sweep.dir=my-sweep"]
    command = [sys.executable, TRAIN, "-m", *overrides.split(), *one_process]
    subprocess.run(command, cwd=tmp_path, check=True)

    tables = load([tmp_path / "my-sweep"])
    [comparison] = comparisons(tables)
    assert [series.name for series in comparison.series] == ["Recursive", "Adam"]
    for run in tables.runs.itertuples():
        records = read_offline(tmp_path / run.folder)
        [start] = records["run"]
        assert (start["run_id"], start["run_group"]) == (run.id, "my-sweep")
        assert start["config"]["update"]["optimizer"] == run.optimizer
        logged = [record["item"]["train_loss"] for record in records["history"]]
        assert logged == tables.curves["train_loss"][tables.curves["id"] == run.id].tolist()
        assert records["summary"]["val_loss"] == run.val_loss
        assert [record["exit_code"] for record in records["exit"]] == [0]
    assert server.received == [] and not (tmp_path / "wandb").exists()


def test_a_resumed_job_continues_its_run_and_sends_nothing_about_the_machine(
    tmp_path, monkeypatch, server, capfd
):
    monkeypatch.delenv("WANDB_ERROR_REPORTING")
    check_login(None)
    assert os.environ["WANDB_ERROR_REPORTING"] == "false"
    assert "WANDB_SERVICE" not in os.environ

    run = run_record()
    job(tmp_path / "job", run, None, [10, 20, 30], None)
    job(tmp_path / "job", run, None, [20, 30, 40], FINISHED)

    assert list(server.runs) == [run["id"]]
    seen = server.runs[run["id"]]
    assert [row["step"] for row in seen["history"]] == [10, 20, 30, 40]
    assert seen["exits"] == [255, 0]
    assert seen["summary"].items() >= {"status": "finished", "val_loss": 0.125}.items()
    assert "Tried to log to step" not in capfd.readouterr().err
    sent = " ".join(body for _, body in server.received)
    for private in (f'"{socket.gethostname()}"', str(tmp_path), sys.prefix, "requirements.txt"):
        assert private not in sent
    assert {path.split("/")[1] for path, _ in server.received} == {"graphql", "files"}
    assert "wandb-metadata.json" not in sent and "output.log" not in sent


def test_rows_that_a_kill_kept_from_wandb_are_sent_on_resume(tmp_path, server):
    run = run_record()
    job(tmp_path, run, None, [10], None)
    rows = [json.dumps({"step": step, "train_loss": 1}) + "\n" for step in (10, 20)]
    (tmp_path / "metrics.jsonl").write_text("".join(rows))
    job(tmp_path, run, None, [30], FINISHED)
    assert [row["step"] for row in server.runs[run["id"]]["history"]] == [10, 20, 30]


def test_a_missing_login_is_an_error_and_no_prompt_even_at_a_terminal(monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setattr(wandb.errors.term, "can_use_terminput", lambda: True)
    with pytest.raises(UserError, match="wandb login"):
        check_login("online")


def test_a_rejected_key_is_an_error(server):
    server.refuse = "Viewer"
    with pytest.raises(UserError, match="not allowed"):
        check_login(None)


def test_wandbs_own_offline_setting_needs_no_login(monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setenv("WANDB_MODE", "offline")
    check_login(None)
    with pytest.raises(UserError, match="wandb login"):
        check_login("online")
