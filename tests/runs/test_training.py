import math
import os
from statistics import fmean

import pytest
import torch
from pytorch_lightning import LightningModule
from transformers import AutoTokenizer, BertForPreTraining

from coinbet.data.images import normalise
from coinbet.runs import load
from coinbet.runs.averaging import WeightAverage
from tests import samples
from tests.commands import Command, into, read, refused, rows, train


def test_the_default_run_learns_digits_and_leaves_its_folder(tmp_path):
    done = Command(into(tmp_path)).wait()
    result, run = read(tmp_path), read(tmp_path, "run.json")
    assert done.code == 0 and result["val_loss"] < 0.5 and result["step_seconds"] > 0
    expected = {
        "status": "finished",
        "optimizer": "recursive",
        "seed": 0,
        "resumed_from_step": 0,
        "format": 1,
    }
    assert result.items() >= expected.items() and result["steps"] == run["max_steps"]
    assert run["variant"] == "" and run["origins"][0]["versions"]["torch"]
    assert all(row["wealth"] > 0 for row in rows(tmp_path) if "train_loss" in row)
    assert all(word in done.output for word in ("100%", "wealth=", "val_top1", str(tmp_path)))
    torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)


@pytest.mark.parametrize("task", ["image", "language", "bert"])
@pytest.mark.parametrize("optimizer", ["recursive", "cocob", "adam", "adagrad"])
def test_every_task_learns_with_every_optimizer(tiny, tmp_path, task, optimizer):
    steps = ["trainer.max_steps=40", "trainer.val_check_interval=4", "trainer.limit_val_batches=2"]
    result = train(tmp_path, *tiny[task], f"optimizer={optimizer}", *steps)
    losses = [row["val_loss"] for row in rows(tmp_path) if "val_loss" in row]
    assert len(losses) == 10 and result["val_loss"] == losses[-1] < losses[0]


def test_the_seed_decides_the_result_and_workers_do_not(tiny, tmp_path):
    for name, changes in {"a": [], "b": ["data.num_workers=2"], "c": ["seed=1"]}.items():
        train(tmp_path / name, *tiny["bert"], *changes)
    assert rows(tmp_path / "a") == rows(tmp_path / "b") != rows(tmp_path / "c")


def test_the_test_split_is_scored_once_at_the_end(tiny, tmp_path):
    for seed, split in enumerate(["train", "test"]):
        (tmp_path / f"{split}.txt").write_text("\n".join(samples.lines(seed=seed)))
    changes = [f"data.path={tmp_path}", "trainer.val_check_interval=5"]
    result = train(tmp_path / "run", *tiny["language"], *changes)
    [test] = [row for row in rows(tmp_path / "run") if "test_loss" in row]
    assert test["step"] == 20
    assert result["metrics"]["test_perplexity"] == pytest.approx(math.exp(test["test_loss"]))


def test_divergence_is_a_prompt_result(tiny, tmp_path):
    result = train(
        tmp_path, *tiny["language"], "optimizer=sgd", "scale=1e30", "trainer.max_steps=9999"
    )
    assert (result["status"], result["val_loss"]) == ("diverged", None)
    assert result["steps"] <= 10


def test_a_schedule_and_a_scale_reach_the_optimizer(tiny, tmp_path):
    changes = ["optimizer=adamw", "scale=10", "schedule=warmup_linear", "schedule.warmup=0.2"]
    train(
        tmp_path,
        *tiny["image"],
        *changes,
        "trainer.log_every_n_steps=2",
        "data.device_batch_size=4",
    )
    rates = {row["step"]: row["lr"] for row in rows(tmp_path) if "lr" in row}
    assert [rates[2], rates[4], rates[20]] == pytest.approx([0.005, 0.01, 0.01 / 16])


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed", "bf16-true"])
def test_low_precision_trains_with_clipping_and_accumulation(tiny, tmp_path, precision):
    changes = [
        f"trainer.precision={precision}",
        "trainer.gradient_clip_val=1",
        "data.device_batch_size=4",
    ]
    for task in ("bert", "image"):
        train(tmp_path / task, *tiny[task], "optimizer=adam", "scale=10", *changes)
        first, last = (row["train_loss"] for row in rows(tmp_path / task) if "train_loss" in row)
        assert last < first


def test_compiling_is_left_out_where_there_is_no_compiler(tiny, tmp_path):
    result = train(tmp_path, *tiny["language"], "compile=true", env={"CXX": "/no/compiler"})
    assert result["status"] == "finished"
    assert not any(read(tmp_path, "run.json")["chosen"]["compile"].values())


def test_a_broken_compiler_only_slows_the_run(tiny, tmp_path):
    broken = {"CXX": "false", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    arguments = [*tiny["language"], "model._target_=tests.samples.Bigram", "compile=true"]
    arguments.append("optimizer=adam")  # the bettors have a test of their own
    assert train(tmp_path / "run", *arguments, env=broken)["status"] == "finished"


def test_averaging_changes_what_is_scored_and_kept_but_not_training(tiny, tmp_path):
    same = [*tiny["image"], "optimizer=adam", "scale=30", "trainer.val_check_interval=5"]
    plain, averaged = tmp_path / "plain", tmp_path / "averaged"
    train(plain, *same)
    train(averaged, *same, "average_weights=true")
    ends = [torch.load(run / "checkpoints/last.ckpt") for run in (plain, averaged)]
    torch.testing.assert_close(*(end["state_dict"] for end in ends), rtol=0, atol=0)
    assert read(plain)["val_loss"] != read(averaged)["val_loss"]
    kept = load(averaged).model
    means = ends[1]["callbacks"]["Recorder"]["average"]
    torch.testing.assert_close([weights.data for weights in kept.parameters()], means)
    assert kept[1].num_batches_tracked == 50  # statistics of its own, not the 20 steps'


def test_the_average_weights_late_steps_by_the_eighth_power():
    model, average = LightningModule(), WeightAverage()
    model.weight = torch.nn.Parameter(torch.zeros((), dtype=torch.bfloat16))
    average.start(model)
    for step in range(1, 201):
        model.weight.data = torch.full_like(model.weight, step)
        average.update(step)
    shares = [math.comb(step + 7, 8) for step in range(1, 201)]
    assert average.means[0].item() == pytest.approx(fmean(range(1, 201), shares))


def test_a_moved_folder_opens_without_data_or_caches(tiny, tmp_path, monkeypatch):
    train(tmp_path / "run", *tiny["image"], "optimizer=adam", "scale=30", "trainer.max_steps=60")
    (tmp_path / "run").rename(tmp_path / "moved")
    monkeypatch.setenv("COINBET_CACHE", os.devnull)
    model, class_names = load(tmp_path / "moved")
    for name, colour in samples.COLOURS.items():
        pixels = torch.tensor(colour, dtype=torch.uint8)[None, :, None, None].expand(1, 3, 8, 8)
        assert class_names[model(normalise(pixels)).argmax()] == name


def test_bert_opens_in_transformers(tiny, tmp_path):
    train(tmp_path, *tiny["bert"])
    ours, tokenizer = load(tmp_path)
    theirs, report = BertForPreTraining.from_pretrained(
        tmp_path / "model", output_loading_info=True
    )
    inputs = AutoTokenizer.from_pretrained(tmp_path / "model")(
        "The ship.", "The tide.", return_tensors="pt"
    )
    pair = tokenizer.encode("The ship.", "The tide.")
    assert not any(report.values())
    assert inputs["input_ids"].tolist() == [pair.ids] and inputs["token_type_ids"].any()
    assert (pair.tokens[0], pair.tokens.count("[SEP]")) == ("[CLS]", 2)
    assert theirs(**inputs).prediction_logits.equal(ours(**inputs).prediction_logits)


def test_init_from_takes_the_weights_and_their_tokenizer(tiny, tmp_path):
    train(tmp_path / "first", *tiny["language"])
    (tmp_path / "other.txt").write_text("\n".join(samples.lines(seed=9)) + "\nnew words")
    frozen = [
        f"init_from={tmp_path / 'first'}",
        f"data.path={tmp_path / 'other.txt'}",
        "optimizer.lr=0",
    ]
    train(tmp_path / "second", *tiny["language"], *frozen)
    first, second = load(tmp_path / "first"), load(tmp_path / "second")
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), rtol=0, atol=0)
    assert first.vocabulary.get_vocab() == second.vocabulary.get_vocab()
    assert "does not fit the model" in refused(*tiny["language"], *frozen, "model.layers=3")
