import os
import signal
import subprocess
import sys

import psutil
import pytest
import torch

from coinbet.runs import load
from tests.commands import REPO, Command, read, refused, rows, script, train, wait_until


def by_name(root):
    return {folder.name: folder for folder in root.iterdir() if folder.is_dir()}


@pytest.mark.slow
def test_a_sweep_outlives_failures_skips_what_is_done_and_shares_out_cards(tiny, tmp_path):
    arguments = ["-m", *tiny["language"], "optimizer=sgd", f"hydra.sweep.dir={tmp_path}"]
    first = script(*arguments, "scale=-1,1e30,0.1,1", env={"CUDA_VISIBLE_DEVICES": "5,7"})
    jobs = {name.split(",")[2]: folder for name, folder in by_name(tmp_path).items()}
    assert {name: read(folder)["status"] for name, folder in jobs.items()} == {
        "scale=-1": "failed",
        "scale=1e+30": "diverged",
        "scale=0.1": "finished",
        "scale=1": "finished",
    }
    assert first.returncode == 1 and "Traceback" not in first.stdout
    assert "4 done, 0 running, 0 left" in first.stdout
    assert jobs["scale=-1"].name in first.stdout.splitlines()[-1]
    cards = {(folder / "train.log").read_text().split()[0] for folder in jobs.values()}
    assert cards <= {"CUDA_VISIBLE_DEVICES=5", "CUDA_VISIBLE_DEVICES=7"}
    assert not list(tmp_path.rglob("*.ckpt")) and load(jobs["scale=1"]).model

    run = jobs["scale=1"] / "run.json"
    run.write_text(run.read_text().replace('"code": "', '"code": "older'))
    before = run.stat().st_mtime_ns
    wider = Command(*arguments, "scale=1.0,1e-1,1e30,0.3", "seed=0").wait()
    assert wider.code == 0, wider.output
    assert "Skipping 3 jobs" in wider.output and "1 of them were made by other code" in wider.output
    assert len(by_name(tmp_path)) == 5 and run.stat().st_mtime_ns == before


@pytest.mark.slow
def test_the_robustness_sweep_spans_six_decades_where_they_matter(tiny, tmp_path):
    quick = ["trainer.max_steps=1", "hydra.launcher.n_jobs=1", f"hydra.sweep.dir={tmp_path}"]
    done = Command("-m", "sweep=robustness", *tiny["image"], *quick).wait()
    assert done.code == 0, done.output
    scales = {}
    for run in (read(folder, "run.json") for folder in by_name(tmp_path).values()):
        scales.setdefault(run["optimizer"], []).append(run["scale"])
    assert scales.keys() == {"adam", "adagrad", "recursive", "cocob"}
    assert all(max(found) / min(found) >= 1e6 - 1 for found in scales.values())
    assert 100 / max(scales["cocob"]) >= 2


@pytest.mark.slow
def test_killing_a_job_spares_the_others_and_killing_the_sweep_leaves_no_orphan(tiny, tmp_path):
    endless = [
        *tiny["image"],
        "trainer.max_steps=1000000",
        "seed=0,1,2",
        f"hydra.sweep.dir={tmp_path}",
    ]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "0,1"}
    sweep = subprocess.Popen([sys.executable, REPO / "train.py", "-m", *endless], env=environment)
    try:

        def started():
            return [f for f in by_name(tmp_path).values() if (f / "run.json").exists() and rows(f)]

        def card(folder):
            return (folder / "train.log").read_text().split()[0]

        wait_until(lambda: len(started()) == 2)
        victim, other = started()
        assert card(victim) != card(other)
        for process in psutil.Process(sweep.pid).children(recursive=True):
            if any(file.path == str(victim / "train.log") for file in process.open_files()):
                process.kill()
        wait_until(lambda: len(started()) == 3)
        [heir] = set(started()) - {victim, other}
        assert card(heir) == card(victim)
        assert read(victim)["error"] == "killed by SIGKILL" and not (other / "result.json").exists()
        family = psutil.Process(sweep.pid).children(recursive=True)
    finally:
        sweep.send_signal(signal.SIGKILL)
        sweep.wait()

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, family)))


def test_two_processes_in_a_multirun_match_one(tiny, tmp_path):
    arguments = [
        *tiny["bert"],
        "model.hidden_dropout_prob=0",
        "optimizer=sgd",
        "trainer.precision=64-true",
    ]
    alone = train(tmp_path / "alone", *arguments)
    split = ["trainer.devices=2", "trainer.accelerator=cpu", "data.device_batch_size=2"]
    done = Command("-m", *arguments, *split, f"hydra.sweep.dir={tmp_path / 'sweep'}").wait()
    assert done.code == 0, done.output
    [folder] = by_name(tmp_path / "sweep").values()
    assert read(folder)["metrics"] == pytest.approx(alone["metrics"], rel=1e-5)
    assert [row["step"] for row in rows(folder)] == [
        row["step"] for row in rows(tmp_path / "alone")
    ]
    weights = [load(run).model.state_dict() for run in (folder, tmp_path / "alone")]
    torch.testing.assert_close(*weights)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["data.num_workers=0,1"], "two jobs would share"),
        (["hydra.sweep.subdir=${hydra.job.num}"], "hydra.sweep.subdir"),
        (["cluster=slurm", "trainer.devices=1,2"], "one job array"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused(tiny, overrides, cause):
    assert cause in refused("-m", *tiny["image"], *overrides)
