"""Real kills. Whatever stops a run, the same command ends as an unbroken run does."""

import json
import os
import shlex
import signal

import pytest
import torch

from tests import samples
from tests.commands import Command, into, read, refused, rows, train, wait_until

# Checkpoints, training rows and validations fall on different steps, and passes are accumulated.
LONG = [
    "trainer.max_steps=70",
    "checkpoint.every_n_steps=7",
    "trainer.log_every_n_steps=3",
    "trainer.val_check_interval=14",
    "trainer.limit_val_batches=2",
    "data.device_batch_size=4",
    "schedule=warmup_cosine",
]


def assert_same_end(broken, unbroken):
    ends = [torch.load(f / "checkpoints/last.ckpt", weights_only=True) for f in (broken, unbroken)]
    parts = [[end["state_dict"], end["optimizer_states"][0]["state"]] for end in ends]
    torch.testing.assert_close(*parts, rtol=0, atol=0)
    assert rows(broken) == rows(unbroken)
    weights = "model/model.safetensors"
    assert (broken / weights).read_bytes() == (unbroken / weights).read_bytes()
    assert read(broken)["resumed_from_step"] > 0 == read(unbroken)["resumed_from_step"]


def past(folder, step):
    return lambda: rows(folder)[-1]["step"] > step


@pytest.mark.parametrize(
    ("task", "optimizer"), [("image", "cocob"), ("language", "recursive"), ("bert", "adam")]
)
def test_a_run_survives_each_signal(tiny, tmp_path, task, optimizer):
    arguments, folder = [*tiny[task], *LONG, f"optimizer={optimizer}"], tmp_path / "my run, é=1"
    arguments.append(f"average_weights={task == 'image'}")
    train(tmp_path / "unbroken", *arguments)

    command = [*arguments, into(folder)]
    for step, number in [(8, signal.SIGINT), (20, signal.SIGTERM)]:
        running = Command(*command)
        wait_until(past(folder, step))
        os.killpg(running.pid, number)
        assert running.wait().code == 128 + number and "Traceback" not in running.output
        assert not (folder / "result.json").exists()
        command = shlex.split(running.output.split("To resume:")[1].splitlines()[1])[2:]

    running = Command(*command)
    wait_until(past(folder, 30))
    wait_until((folder / "checkpoints/.last.ckpt.draft").exists, pause=0)  # in mid-checkpoint
    os.kill(running.pid, signal.SIGKILL)
    assert running.wait().code == -signal.SIGKILL
    with (folder / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 3')

    assert Command(*command).wait().code == 0
    assert_same_end(folder, tmp_path / "unbroken")


@pytest.mark.parametrize("optimizer", ["mechanic", "prodigy", "schedule_free"])
def test_the_peers_resume(tiny, tmp_path, optimizer):
    arguments = [*tiny["image"], *LONG, f"optimizer={optimizer}"]
    train(tmp_path / "unbroken", *arguments)
    running = Command(*arguments, into(tmp_path / "broken"))
    wait_until(past(tmp_path / "broken", 8))
    os.kill(running.pid, signal.SIGKILL)
    running.wait()
    assert train(tmp_path / "broken", *arguments)["resumed_from_step"] > 0
    assert rows(tmp_path / "broken") == rows(tmp_path / "unbroken")


def test_a_full_disk_leaves_the_last_checkpoint_whole(tiny, tmp_path):
    arguments, folder = [*tiny["language"], *LONG], tmp_path / "broken"
    train(tmp_path / "unbroken", *arguments)
    running = Command(*arguments, into(folder))
    wait_until(past(folder, 8))
    os.kill(running.pid, signal.SIGKILL)
    running.wait()
    before = (folder / "checkpoints/last.ckpt").read_bytes()

    output = refused(*arguments, into(folder), file_size_limit=len(before) // 2)
    assert "cannot write" in output and "last.ckpt" in output and "free some space" in output
    assert [file.read_bytes() for file in (folder / "checkpoints").iterdir()] == [before]
    assert read(folder)["status"] == "failed"
    train(folder, *arguments)
    assert_same_end(folder, tmp_path / "unbroken")


def test_a_run_killed_just_before_its_result_gets_it(tiny, tmp_path):
    first = train(tmp_path, *tiny["image"])
    (tmp_path / "result.json").unlink()
    assert train(tmp_path, *tiny["image"]) == {**first, "resumed_from_step": 20}


def test_what_was_chosen_is_kept_and_the_layout_cannot_change(tiny, tmp_path):
    arguments = [*tiny["language"], *LONG, "trainer.precision=auto"]
    running = Command(*arguments, into(tmp_path))
    wait_until(past(tmp_path, 8))
    os.kill(running.pid, signal.SIGKILL)
    running.wait()
    run = read(tmp_path, "run.json")  # as if it had been started on other hardware
    other = "bf16-mixed" if run["chosen"]["precision"] == "32-true" else "32-true"
    run["settings"]["trainer.precision"], run["chosen"]["threads"] = other, 2
    (tmp_path / "run.json").write_text(json.dumps(run))

    assert "data.device_batch_size: 4 there, 2 now" in refused(
        *arguments, "data.device_batch_size=2", into(tmp_path)
    )
    train(tmp_path, *arguments)
    chosen = read(tmp_path, "run.json")["chosen"]
    assert (chosen["precision"], chosen["threads"]) == (other, 2)


def test_a_used_folder_skips_the_same_run_and_refuses_any_other(tiny, tmp_path):
    text, folder = tmp_path / "text.txt", tmp_path / "run"
    text.write_text("\n".join(samples.lines()))
    arguments = [*tiny["language"], f"data.path={text}", into(folder)]
    assert Command(*arguments).wait().code == 0

    def files():
        return {f: f.read_bytes() for f in folder.rglob("*") if f.is_file() and f.name != ".lock"}

    before = files()
    again = Command(*arguments, "data.num_workers=1").wait()
    assert again.code == 0 and "already" in again.output
    output = refused(*arguments, "seed=1", "trainer.max_steps=9", "scale=2")
    assert all(f"{key}: " in output for key in ("seed", "trainer.max_steps", "initial_wealth"))
    assert "scale must be" in refused(*arguments, "scale=-1")
    text.write_text("\n".join(samples.lines(seed=1)))
    assert "data.path" in refused(*arguments)
    assert files() == before


def test_a_second_live_process_is_refused(tiny, tmp_path):
    arguments = [*tiny["image"], "trainer.max_steps=1000000", into(tmp_path)]
    running = Command(*arguments)
    try:
        wait_until(past(tmp_path, 0))
        os.kill(running.pid, signal.SIGSTOP)
        assert "in use" in refused(*arguments)
        assert not (tmp_path / "result.json").exists()
    finally:
        os.kill(running.pid, signal.SIGKILL)


@pytest.mark.parametrize("name", ["config.yaml", "result.json", "metrics.jsonl", "model/notes"])
def test_somebody_else_s_files_are_not_overwritten(tiny, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    assert "another folder" in refused(*tiny["image"], into(tmp_path))
    assert (tmp_path / name).read_text() == "{}"
