import os
import re
import subprocess
import sys

import pytest
import torch

from coinbet.runs import load
from tests.commands import REPO, read, rows, train


def test_the_docs_own_optimizer_model_and_data_train(tmp_path, monkeypatch):
    page = (REPO / "docs/extending.md").read_text()
    for name, content in re.findall(r"```\w+\n# (mine/\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    overrides = re.search(r"python train.py --config-dir mine (.*)", page)[1].split()

    result = train(tmp_path / "run", "--config-dir", tmp_path / "mine", *overrides)
    run = read(tmp_path / "run", "run.json")
    assert result["optimizer"] == "my_schedule_free" and result["metrics"]["val_top1"] > 0.9
    assert (run["knob"], run["variant"]) == (0.025, "data=rings model=perceptron")

    # Schedule-Free's evaluation weights are the ones kept.
    checkpoint = torch.load(tmp_path / "run/checkpoints/last.ckpt", weights_only=True)
    assert checkpoint["optimizer_states"][0]["param_groups"][0]["train_mode"] is False
    monkeypatch.syspath_prepend(tmp_path / "mine")
    assert load(tmp_path / "run").model[0].weight.equal(checkpoint["state_dict"]["model.0.weight"])


PEERS = re.findall(r"\| `(optimizer=[^`]*)` \|", (REPO / "docs/extending.md").read_text())


@pytest.mark.parametrize("overrides", PEERS)
def test_the_peers_learn_as_the_docs_run_them(tmp_path, overrides):
    train(tmp_path, *overrides.split(), "trainer.max_steps=80", "data.batch_size=16")
    losses = [row["train_loss"] for row in rows(tmp_path) if "train_loss" in row]
    assert losses[-1] < losses[0] - 0.1


@pytest.mark.slow
def test_the_wheel_trains_outside_the_checkout(tmp_path):
    install = [
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, REPO], check=True, capture_output=True)
    subprocess.run(
        [tmp_path / "site/bin/coinbet-train", "trainer.max_steps=2"],
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        cwd=tmp_path,
        check=True,
    )
    [folder] = (tmp_path / "outputs").iterdir()
    assert read(folder)["status"] == "finished"
    assert read(folder, "run.json")["origins"][0]["commit"] is None  # so not the checkout's code
