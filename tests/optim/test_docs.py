import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "optimizers.md"


def run_example(heading):
    section = PAGE.read_text().split(f"## {heading}\n")[1]
    namespace = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], namespace)
    return namespace


def test_the_plain_loop_learns():
    assert run_example("In a plain loop")["loss"] < 0.1  # from about 10


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_the_hugging_face_trainer_learns_and_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trainer = run_example("In the Hugging Face Trainer")["trainer"]
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert losses[-1] < losses[0] / 2

    unbroken = trainer.optimizer.optimizer.statistics()
    trainer.train(resume_from_checkpoint="out/checkpoint-30")
    assert trainer.optimizer.optimizer.statistics() == unbroken
