"""The sweeps at the tutorial's scale, expanded as the sweeper does it and never trained."""

import itertools

import pytest
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser

from tests.runs.test_config import composed, hydra_started, job  # noqa: F401

ALL = ["adam", "adagrad", "recursive"]
SCALES = [1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100]


@pytest.mark.parametrize(
    ("arguments", "experiment", "optimizers"),
    [
        ("sweep=resnet50_imagenet", "resnet50_imagenet", ALL),
        ("sweep=transformer_lm1b", "transformer_lm1b", ALL),
        ("sweep=transformer_ptb", "transformer_ptb", ALL),
        ("sweep=bert_base", "bert_base", ALL),
        ("sweep=learning_rate experiment=bert_base", "bert_base", ["adam", "adagrad"]),
        ("sweep=initial_wealth experiment=bert_base", "bert_base", ["recursive"]),
    ],
)
def test_a_preset_is_its_grid_over_the_plain_experiment(arguments, experiment, optimizers):
    launch = composed(*arguments.split(), "cluster=slurm").hydra
    assert (launch.launcher.nodes, launch.launcher.gres) == (1, "gpu:1")
    presets = [f"{key}={values}" for key, values in launch.sweeper.params.items()]
    [grid] = BasicSweeper.split_arguments(OverridesParser.create().parse_overrides(presets), None)
    points = [dict(override.split("=") for override in overrides) for overrides in grid]
    assert [(point.pop("optimizer"), float(point.pop("scale")), point) for point in points] == list(
        itertools.product(optimizers, SCALES, [{}])
    )
    last = job(*arguments.split(), *grid[-1])
    last.check()
    assert (last.choices["experiment"], last.scale, last.variant()) == (experiment, 100, "")
