import itertools
import math
from statistics import mean

import pytest

from coinbet.reports.analysis import comparisons, expected_best, mean_curve
from coinbet.reports.findings import describe
from coinbet.reports.tables import load
from tests.reports.folders import write_run, write_sweep

ADAM = {0.1: [2.0], 1: [1.4, 1.6], 10: [0.9, 1.1], 100: [None]}


def only_series(root):
    [comparison] = comparisons(load([root]))
    [series] = comparison.series
    return comparison, series


def section(root, *args):
    return describe(load([root]), *args).sections[0]


def answer(root, *args):
    [table] = section(root, *args).tables
    return {row[0]: dict(zip(table.header, row, strict=True)) for row in table.rows}


def test_the_answer_gives_untuned_and_best_with_spread_and_cost(tmp_path):
    write_sweep(tmp_path, "adam", ADAM)
    assert answer(tmp_path)["Adam"] == {
        "Optimizer": "Adam",
        "Untuned": "1.500 ± 0.14 (n=2)",
        "Best": "1.000 ± 0.14 (n=2)",
        "Best setting": "lr = 0.01 (×10)",
        "Runs spent": "6 on 4 settings",
        "Decades within 5%": "0 (only ×10)",
    }
    assert section(tmp_path).warnings == []


def test_the_best_is_neither_a_lucky_seed_nor_a_setting_that_diverged(tmp_path):
    write_sweep(tmp_path, "adam", {0.1: [0.2, 2.0], 1: [0.9, 1.0], 10: [0.1, None]})
    assert only_series(tmp_path)[1].best.scale == 1


def test_the_best_is_chosen_on_validation_loss_whatever_is_shown(tmp_path):
    for scale, loss, top1 in ((1, 0.5, 0.7), (10, 0.6, 0.9)):
        metrics = {"val_top1": top1, "test_top1": top1 - 0.1}
        write_run(tmp_path, scale=scale, loss=loss, result={"metrics": metrics})
    row = answer(tmp_path, "top-1")["Adam"]
    assert (row["Best"], row["Best, on test"]) == ("0.7000 (n=1)", "0.6000 (n=1)")


@pytest.mark.parametrize(
    ("losses", "decades"),
    [
        ({0.01: [2], 0.1: [1.04], 1: [0.8], 10: [1], 100: [1.06]}, "2 (×0.1 to ×10)"),
        ({0.1: [1], 0.316: [1], 1: [1], 3.16: [1], 10: [2]}, "≥ 1.5 (×0.1 to ×3.16)"),
        ({0.1: [1], 1: [1, None], 10: [1], 100: [1], 1000: [2]}, "1 (×10 to ×100)"),
        ({1e-4: [2], 1e-3: [1], 10: [1], 100: [1], 1000: [2]}, "1 (×10 to ×100)"),
        ({0.1: [2], 1: [2], 10: [2]}, "never within"),
    ],
    ids=["inside", "half decades", "broken by divergence", "broken by a gap", "evenly bad"],
)
def test_decades_within_the_margin_of_the_best_adam(tmp_path, losses, decades):
    write_sweep(tmp_path, "adam", ADAM)
    write_sweep(tmp_path, "recursive", losses)
    assert answer(tmp_path)["Recursive"]["Decades within 5%"] == decades


def test_the_mark_is_constant_rate_adam_under_the_same_conditions(tmp_path):
    write_run(tmp_path, "recursive")
    write_run(tmp_path, "adam", schedule="warmup_cosine")
    write_run(tmp_path, "adam", variant="trainer.max_steps=9", settings={"trainer.max_steps": 9})
    assert answer(tmp_path)["Recursive"]["Decades within 5%"] == "no mark"
    assert any("no common mark" in warning for warning in section(tmp_path).warnings)


@pytest.mark.parametrize("key", ["average_weights", "optimizer.amsgrad"])
def test_an_altered_adam_competes_with_the_mark_and_does_not_set_it(tmp_path, key):
    write_run(tmp_path, loss=1.0, settings={key: False})
    write_run(tmp_path, loss=0.5, variant=f"{key}=true", settings={key: True})
    [comparison] = comparisons(load([tmp_path]))
    assert len(comparison.series) == 2 and comparison.mark.loss == 1


@pytest.mark.parametrize(
    ("run", "warning"),
    [
        ({"scale": 1000, "loss": 0.1}, "Adam is best at the edge"),
        ({"scale": 3, "loss": 0.1}, "fewer seeds at its best"),
        ({"seed": 5, "result": {"skipped_steps": 7}}, "Adam skipped 7 steps"),
        ({"seed": 5, "code": "bbbb"}, "different code: aaaa (6 runs), bbbb (1 run)"),
        ({"seed": 5, "origins": [{"code": "aaaa"}, {"code": "cccc"}]}, "cccc (1 run)"),
        ({"seed": 5, "origins": [{"device": "H100"}]}, "different devices"),
        ({"optimizer": "sgd", "weight_decay": 0.1}, "do not share one weight_decay"),
        ({"optimizer": "sgd", "loss": None}, "SGD has no best setting"),
    ],
)
def test_caveats_are_flagged(tmp_path, run, warning):
    write_sweep(tmp_path, "adam", ADAM)
    write_run(tmp_path, **run)
    assert warning in " ".join(section(tmp_path).warnings)


@pytest.mark.parametrize(
    ("metric", "score", "wasted"),
    [("val_loss", lambda loss: loss, 2.5), ("val_top1", lambda loss: 1 / (1 + loss), 1 / 3.5)],
)
def test_expected_best_equals_the_mean_over_every_possible_tuning(tmp_path, metric, score, wasted):
    losses = {0.1: [2.0], 1: [0.5, 1.2, 0.8], 10: [0.6, None], 100: [None], 1000: [90.0]}
    write_sweep(tmp_path, "adam", losses)

    def over_seeds(draw):
        return mean(score(min(x or 2.5 for x in (*runs, 2.5))) for runs in itertools.product(*draw))

    draws = (itertools.combinations(losses.values(), k) for k in range(1, 6))
    expected = [mean(map(over_seeds, of_k)) for of_k in draws]
    grid = only_series(tmp_path)[1].coarse_grid
    assert expected_best(grid, metric, wasted) == pytest.approx(expected)


def test_a_wasted_run_scores_as_the_gentlest_and_not_as_the_one_that_blew_up(tmp_path):
    write_sweep(tmp_path, "adam", {1e-4: [2.3], 1: [0.5], 1000: [1e6]})
    assert only_series(tmp_path)[0].wasted("val_loss") == 2.3


@pytest.mark.parametrize(
    ("scales", "coarse"),
    [
        ([0.1, 0.316, 1, 3.16, 10], [0.1, 1, 10]),
        ([0.03, 0.3, 1, 3], [0.03, 0.3, 3]),
        ([1, 2, 4], [1, 2, 4]),
    ],
)
def test_tuning_draws_from_the_coarse_grid(tmp_path, scales, coarse):
    write_sweep(tmp_path, "adam", {scale: [1] for scale in scales})
    assert [setting.scale for setting in only_series(tmp_path)[1].coarse_grid] == coarse


def test_a_mean_curve_stops_where_a_seed_diverged(tmp_path):
    write_sweep(tmp_path, "adam", {1: [0.5, None]})
    comparison, series = only_series(tmp_path)
    assert mean_curve(series.untuned, comparison.curves, "val_loss")["step"].tolist() == [25, 50]


def test_panels_show_the_best_and_untuned_curves_and_every_divergence(tmp_path):
    write_sweep(tmp_path, "adam", ADAM)
    write_sweep(tmp_path, "recursive", {1: [1.2], 10: [0.7, None]})
    panels = {panel.name: panel for panel in section(tmp_path).panels}

    recursive, adam = panels["robustness"].lines
    assert (recursive.diverged, adam.diverged) == ([10], [100])
    assert adam.y == pytest.approx([2, 1.5, 1, math.nan], nan_ok=True)
    assert panels["robustness"].reference.limit == pytest.approx(1.05)
    for name, end in (("steps", 100), ("time", 10)):
        ends = [(line.label, line.dashed, line.x[-1], line.y[-1]) for line in panels[name].lines]
        assert ends == [
            ("Recursive", "", end, 1.2),
            ("Adam", "untuned", end, 1.5),
            ("Adam", "", end, 1),
        ]
    assert [line.label for line in panels["wealth"].lines] == ["Recursive"]


def test_an_experiment_without_the_metric_shows_its_loss_and_says_so(tmp_path):
    write_run(tmp_path, experiment="images")
    write_run(tmp_path, experiment="text", result={"metrics": {"val_perplexity": 120}})
    images, text = describe(load([tmp_path]), "perplexity").sections
    assert (images.panels[0].y.key, text.panels[0].y.key) == ("val_loss", "val_perplexity")
    assert any("no val_perplexity" in warning for warning in images.warnings)
