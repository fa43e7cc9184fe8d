import subprocess
import sys
from pathlib import Path

import pytest
from hydra import compose, initialize_config_module
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import OmegaConf

from coinbet.runs.job import Job
from coinbet.runs.sweep.names import job_name
from tests.commands import REPO, into, read, refused

CONF = REPO / "src/coinbet/conf"
EXPERIMENTS = sorted(file.stem for file in (CONF / "experiment").glob("*.yaml"))


@pytest.fixture(autouse=True)
def hydra_started():
    with initialize_config_module("coinbet.conf", version_base="1.3"):
        yield


def composed(*overrides):
    config = compose("train", list(overrides), return_hydra_config=True)
    config.hydra.mode = RunMode.RUN
    HydraConfig.instance().set_config(config)
    return config


def job(*overrides):
    config = composed(*overrides)
    return Job.from_hydra(config, config.hydra, Path("unused"))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_is_complete_plain_and_fair(name):
    plain = job(f"experiment={name}", "data.num_workers=3", "seed=4", "logger=wandb")
    plain.check()
    assert plain.variant() == ""
    text = str(OmegaConf.load(CONF / f"experiment/{name}.yaml"))
    assert "optimizer" not in text and "schedule" not in text and "scale" not in text


@pytest.mark.parametrize("name", sorted(file.stem for file in (CONF / "optimizer").glob("*.yaml")))
def test_every_optimizer_has_a_knob_and_no_weight_decay(name):
    plain, scaled = job(f"optimizer={name}"), job(f"optimizer={name}", "scale=10")
    assert scaled.knob == pytest.approx(10 * plain.knob)
    assert plain.optimizer_arguments() != scaled.optimizer_arguments()
    assert plain.optimizer_arguments()["weight_decay"] == 0


@pytest.mark.parametrize(
    ("name", "argument", "value", "knob"),
    [
        ("adam", "lr", 1e-4, 1e-4),
        ("recursive", "initial_wealth", 0.1, 0.1),
        ("cocob", "alpha", 1000, 1e-3),
    ],
)
def test_scale_and_the_argument_itself_are_one_setting(name, argument, value, knob):
    for way in ("scale=0.1", f"optimizer.{argument}={value}"):
        found = job(f"optimizer={name}", way)
        assert (found.knob, found.scale, found.variant()) == (knob, 0.1, "")
        assert found.optimizer_arguments()[argument] == value


def test_the_variant_lists_what_departs_from_the_experiment():
    found = job(
        "trainer.max_steps=7", "optimizer.lr=0.5", "optimizer.average=true", "model=resnet50"
    )
    assert (
        found.variant()
        == "model=resnet50 optimizer.average=true optimizer.lr=0.5 trainer.max_steps=7"
    )


@pytest.mark.parametrize("value", ["null", "0", "false"])
def test_an_added_argument_is_in_the_variant_whatever_its_value(value):
    found = job("optimizer=wager", f"+optimizer.total_steps={value}")
    assert found.variant() == f"optimizer.total_steps={value}"


def test_lightning_s_other_spellings_are_the_same_run():
    spelt = job("trainer.precision=32", "trainer.gradient_clip_val=0")
    assert spelt.settings() == job("trainer.precision=32-true").settings()


def test_job_names_tell_jobs_apart_and_nothing_else():
    def name(*overrides):
        return job_name(composed("experiment=transformer_ptb", *overrides))

    assert (
        name("optimizer=adam", "scale=1e-2")
        == "experiment=transformer_ptb,optimizer=adam,scale=0.01,seed=0"
    )
    assert name() == name(
        "seed=0", "scale=1.0", "schedule=constant", "logger=wandb", "data.num_workers=2"
    )
    assert name("model.layers=2", "compile=false") == name("compile=false", "model.layers=2")
    paths = ["/a/b/ptb", "/a/c/ptb", "/a_b/ptb", "'../é ptb'", "/" + "x" * 300, "/y/" + "x" * 300]
    names = {
        name(f"data.path={path}", f"init_from={path}", f"data.tokenizer={path}") for path in paths
    }
    assert len(names) == len(paths)
    assert all("/" not in name and len(name.encode()) < 255 for name in names)


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("optimizer=adma", "adma"),
        ("optimizer.target=adma", "unknown optimizer 'adma'"),
        ("optimizer.initial_wealth=-1", "optimizer.initial_wealth"),
        ("optimizer.inner=newton", "inner"),
        ("+optimizer.momentum=0.9", "momentum"),
        ("optimizer.wealth=1", "optimizer.wealth"),
        ("scale=0", "scale"),
        ("seed=first", "seed"),
        ("compile=maybe", "compile"),
        ("data.path=/no/such/file.txt", "/no/such/file.txt"),
        ("data.path=${nothing}", "data.path"),
        ("data.batch_size=0", "data.batch_size"),
        ("data.seq_len=1.5", "data.seq_len"),
        ("data.tokenizer=wordz", "data.tokenizer"),
        ("model.heads=5", "model.heads"),
        ("model._target_=no.such.Model", "model._target_"),
        ("task=image_classification", "do not fit together"),
        ("trainer.max_steps=-1", "trainer.max_steps"),
        ("trainer.precision=12", "recision"),
        ("trainer.devices=0", "devices"),
        ("+trainer.accumulate_grad_batches=2", "data.device_batch_size"),
        ("+schedule.warmup=100", "schedule.warmup"),
        ("init_from=/no/such/run", "/no/such/run"),
    ],
)
def test_a_bad_key_gets_one_message_that_names_it(tiny, tmp_path, override, named):
    assert named in refused(*tiny["language"], override, into(tmp_path))
    assert not (tmp_path / "metrics.jsonl").exists()
    assert not (tmp_path / "result.json").exists() or read(tmp_path)["status"] == "failed"


@pytest.mark.parametrize(
    ("argument", "shown"),
    [
        ("--help", "bert_small"),
        ("scale=-1", "scale"),
        ("data.batch_size=0", "batch_size"),
        ("+data.path=no/such/file", "no such"),
    ],
)
def test_help_and_plain_mistakes_do_not_wait_for_torch(tmp_path, argument, shown):
    command = [sys.executable, "-X", "importtime", REPO / "train.py", argument]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "hydra" in imported and "torch" not in imported
    assert shown in done.stdout + done.stderr.splitlines()[-1]
