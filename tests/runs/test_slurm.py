"""Sweeps through submitit on a real SLURM. Its GPUs are declared only, so jobs train on the CPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import REPO, read, rows, train, wait_until

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif(
        os.geteuid() != 0 or not all(map(shutil.which, ["slurmctld", "slurmd", "munged", "ip"])),
        reason="needs root, and the packages slurmctld, slurmd, slurm-client, munge and iproute2",
    ),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The words that run a command on the cluster's login node."""
    home = tmp_path_factory.mktemp("slurm")
    namespaces = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    script = Path(__file__).with_name("slurm_cluster.sh")
    keeper = subprocess.Popen([*namespaces, "sh", script, home, "sleep", "1800"])
    try:
        children = Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children")
        inside = wait_until(lambda: children.read_text().split()[0])
        wait_until((home / "two.pid").exists)
        enter = ["nsenter", "--target", inside, "--net", "--uts", "--pid", "--mount"]
        login = [*enter, "env", f"--chdir={home}", f"SLURM_CONF={home}/slurm.conf"]
        wait_until(lambda: output(*login, "sinfo", "-hp", "both", "-o", "%t %D") == "idle 2")
        yield login
    finally:
        keeper.kill()


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stdout.strip()


def sweep(cluster, root, *arguments):
    command = [sys.executable, REPO / "train.py", "-m", "cluster=slurm", *arguments]
    return subprocess.Popen([*cluster, *command, f"hydra.sweep.dir={root}"])


def jobs(root):
    return sorted(file.parent for file in root.glob("*/run.json"))


def test_a_sweep_is_one_job_array_and_a_failure_is_reported(cluster, tiny, tmp_path):
    running = sweep(cluster, tmp_path, *tiny["image"], "scale=-1,0.1,1")
    assert running.wait(timeout=300) == 1
    assert [read(job)["status"] for job in jobs(tmp_path)] == ["finished"] * 2
    arrays = {file.name.split("_")[0] for file in tmp_path.glob(".submitit/*/*_log.out")}
    assert len(arrays) == 1


@pytest.mark.parametrize(
    "spread", [["trainer.devices=2"], ["trainer.num_nodes=2", "hydra.launcher.partition=both"]]
)
def test_a_job_spans_cards_or_nodes(cluster, tiny, tmp_path, spread):
    arguments = [*tiny["language"], "model.dropout=0", "optimizer=sgd"]
    running = sweep(cluster, tmp_path / "sweep", *arguments, *spread)
    alone = train(tmp_path / "alone", *arguments)
    assert running.wait(timeout=300) == 0
    [job] = jobs(tmp_path / "sweep")
    assert read(job, "run.json")["chosen"]["data.device_batch_size"] == 4
    assert read(job)["val_loss"] == pytest.approx(alone["val_loss"], rel=1e-4)
    assert len(rows(job)) == len(rows(tmp_path / "alone"))


def test_a_preempted_job_is_requeued_and_ends_as_an_unbroken_one(cluster, tiny, tmp_path):
    long = ["trainer.max_steps=1500", "checkpoint.every_n_steps=50", "data.num_workers=1"]
    arguments = [*tiny["language"], "optimizer=adam", *long]
    running = sweep(cluster, tmp_path / "sweep", *arguments)
    wait_until(lambda: rows(jobs(tmp_path / "sweep")[0])[-1]["step"] > 50)
    job_id = output(*cluster, "squeue", "-ho", "%A")
    subprocess.run([*cluster, "srun", "-p", "urgent", "-c", "16", "true"], check=True, timeout=120)
    train(tmp_path / "unbroken", *arguments)
    # SLURM holds a requeued job back for two minutes, unless told otherwise.
    subprocess.run([*cluster, "scontrol", "update", f"job={job_id}", "StartTime=now"], check=True)
    assert running.wait(timeout=400) == 0
    [job] = jobs(tmp_path / "sweep")
    assert read(job)["resumed_from_step"] >= 50
    assert rows(job) == rows(tmp_path / "unbroken")
