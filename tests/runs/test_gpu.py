"""Whole runs on a CUDA device. Run with `make test-gpu`."""

import os
import signal

import pytest
import torch
from torch import nn

from coinbet.tasks.replay import ReplayedLoss
from tests.commands import Command, into, read, rows, train, wait_until

pytestmark = pytest.mark.gpu
GRAPH = "cuda_graph=true"
TASKS = ["image", "language", "bert"]
NO_DROPOUT = {"language": ["model.dropout=0"], "bert": ["model.hidden_dropout_prob=0"]}


def losses(folder):
    return [row.get("train_loss") or row["val_loss"] for row in rows(folder)]


@pytest.mark.parametrize("task", TASKS)
def test_a_compiled_run_follows_the_cpu_run(tiny, tmp_path, task):
    same = [*tiny[task], "optimizer=adam"]
    cpu = train(tmp_path / "cpu", *same, "trainer.accelerator=cpu")
    gpu = train(tmp_path / "gpu", *same, "trainer.precision=auto", "compile=true", GRAPH)
    assert gpu["val_loss"] == pytest.approx(cpu["val_loss"], rel=0.05)
    chosen = read(tmp_path / "gpu", "run.json")["chosen"]
    assert (chosen["precision"], chosen["cuda_graph"]) == ("bf16-mixed", True)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("task", TASKS)
def test_a_cuda_graph_changes_no_loss(tiny, tmp_path, task, precision):
    same = [*tiny[task], "optimizer=adam", "scale=3", f"trainer.precision={precision}"]
    same += ["data.device_batch_size=4", "trainer.log_every_n_steps=2", *NO_DROPOUT.get(task, [])]
    for name, graphed in {"true": True, "false": False}.items():
        train(tmp_path / name, *same, f"cuda_graph={name}")
        assert read(tmp_path / name, "run.json")["chosen"]["cuda_graph"] == graphed
    tolerance = 1e-3 if precision == "32-true" else 1e-2
    assert losses(tmp_path / "true") == pytest.approx(losses(tmp_path / "false"), rel=tolerance)


@pytest.mark.parametrize("task", TASKS)
def test_a_killed_run_resumes(tiny, tmp_path, task):
    same = [*tiny[task], "optimizer=adam", "scale=0.1", "average_weights=true", GRAPH]
    same += ["trainer.max_steps=400", "checkpoint.every_n_steps=25"]
    train(tmp_path / "unbroken", *same)
    running = Command(*same, into(tmp_path / "broken"))
    wait_until(lambda: rows(tmp_path / "broken")[-1]["step"] > 30)
    os.kill(running.pid, signal.SIGKILL)
    running.wait()
    assert train(tmp_path / "broken", *same)["resumed_from_step"] > 0
    # Not bit for bit: some kernels add in the order in which their threads finish.
    assert losses(tmp_path / "broken") == pytest.approx(losses(tmp_path / "unbroken"), rel=5e-3)


@pytest.mark.parametrize(
    "change", ["trainer.precision=16-mixed", "model._target_=tests.samples.Bigram"]
)
def test_what_a_graph_would_get_wrong_runs_without(tiny, tmp_path, change):
    assert train(tmp_path, *tiny["language"], change, GRAPH)["status"] == "finished"
    assert not read(tmp_path, "run.json")["chosen"]["cuda_graph"]


def test_a_replay_follows_the_seed_the_batch_and_moved_weights():
    model = nn.Sequential(nn.Linear(64, 64), nn.Dropout(0.5)).cuda()

    def loss(batch):
        return model(batch["x"]).square().mean()

    def value_and_gradient(function, seed, size):
        torch.manual_seed(seed)
        model.zero_grad()
        value = function({"x": torch.randn(size, 64).cuda()})
        (3 * value).backward()
        return value, model[0].weight.grad

    replayed = ReplayedLoss(loss, model, {"x": torch.ones(8, 64, device="cuda")})
    for seed, size in enumerate([8, 8, 1, 8]):
        if seed == 3:
            model[0].weight.data = 2 * model[0].weight.data
        torch.testing.assert_close(*(value_and_gradient(f, seed, size) for f in (replayed, loss)))
