"""The study's search for best settings, its resuming, and the pages that it fills in."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from study import figures, pages, plan
from study.arms import Arm
from study.estimates import FAILS, HOLDS, NOT_RUN, OPEN, UNDECIDED, Estimate, least
from study.running import Study

from coinbet.reports.tables import load
from tests.commands import REPO, refused, train

RESULTS = REPO / "docs/results"


def completed(arms, loss):
    """The runs that the arms ask for, if a run's loss were `loss(power of its scale, seed)`."""
    columns = ["experiment", "optimizer", "schedule", "declared_variant", "scale", "seed"]
    found = []
    while True:
        runs = pd.DataFrame(found, columns=[*columns, "val_loss"]).assign(counted=True)
        wanted = [(arm, *job) for arm in arms for job in arm.lacking(runs)]
        if not wanted:
            return runs
        for arm, scale, seed in wanted:
            names = arm.experiment, arm.optimizer, arm.schedule, arm.variant
            found.append((*names, scale, seed, loss(math.log10(scale), seed)))


@pytest.mark.parametrize("optimum", [-4.5, -0.5, 1, 3.5])
def test_tuning_goes_past_the_grid_until_the_best_is_enclosed_and_has_all_seeds(optimum):
    arm = plan.swept("digits", "adam")

    def loss(power, seed):
        return math.nan if power > optimum + 0.7 else abs(power - optimum) + seed / 100

    series = arm.series(runs := completed([arm], loss))
    assert series.best.scale == pytest.approx(10**optimum, rel=0.01)
    assert not series.at_edge(series.best)
    assert len(series.best.runs) == len(series.untuned.runs) == 3
    assert not runs.duplicated(["scale", "seed"]).any()


def test_a_lucky_seed_does_not_settle_the_best():
    arm = plan.swept("digits", "adam")
    runs = completed([arm], lambda power, seed: 3 * seed if power == 1 else 1 + abs(power + 1))
    assert arm.series(runs).best.scale == 0.1 and len(arm.series(runs).best.runs) == 3


def test_cocob_stops_at_alpha_2_and_retuning_starts_from_the_plain_best():
    plain, again = plan.swept("digits", "cocob"), plan.retuned("digits", "cocob", {"a": 1})
    runs = completed([again, plain], lambda power, seed: -power)
    assert runs["scale"].max() == 50 and again.runs_in(runs)["scale"].min() == 10


@pytest.mark.parametrize("optimum", [0, -1.5, -3])
def test_c2_gets_the_runs_below_the_best_that_it_is_judged_on(optimum):
    arms = [plan.swept(plan.PTB, name) for name in ("recursive", "adam", "adagrad")]
    runs = completed(arms, lambda power, seed: abs(power - optimum) + seed / 100)
    row = f"| C2 flat in small wealth | **{FAILS}**: +2.99 against +2.99 |"
    assert row in pages.markdown("verdicts", runs)


def test_lengths_are_compared_in_one_seed():
    arms = [arm for factor in plan.LENGTHS for arm in plan.longer(plan.CIFAR, factor)]
    runs = completed(arms, lambda power, seed: 1 + abs(power) + seed)
    runs = runs.assign(lowest_val_loss=0.5, knob_name="lr", knob=runs["scale"])
    row = "| 1.000 (0.500) | 5.000 (0.500) | +4.000 | 1.000 (0.500) | lr 1 |"
    assert pages.markdown("length", runs).count(row) == len(plan.LENGTHS)


@pytest.mark.parametrize("with_adam", range(len(plan.LENGTHS) + 1))
def test_each_length_is_drawn_whether_or_not_its_adam_has_run(with_adam):
    recursive, adam = zip(*(plan.longer(plan.CIFAR, n) for n in plan.LENGTHS), strict=True)
    runs = completed([*recursive, *adam[:with_adam]], lambda power, seed: 1 + abs(power))
    levels = [bool(line.dashed) for line in figures.by_length(runs, plan.CIFAR).lines]
    assert (levels.count(False), levels.count(True)) == (len(plan.LENGTHS), with_adam)


def test_a_single_seed_is_as_uncertain_as_the_seeds_beside_it():
    arm = plan.swept("digits", "adam")
    series = arm.series(completed([arm], lambda power, seed: abs(power) + seed / 10))
    assert Estimate.beside(series.settings[0], series.best).error == pytest.approx(0.1)
    assert Estimate.beside(series.best, series.best).error == pytest.approx(0.1 / math.sqrt(3))


@pytest.mark.parametrize(
    ("a_decade", "a_seed", "verdict"),
    [(0.004, 0, HOLDS), (0.01, 0.002, FAILS), (0.01, 0.02, UNDECIDED), (0.01, 0.04, HOLDS)],
)
def test_wager_is_flat_within_a_limit_or_within_its_seeds(a_decade, a_seed, verdict):
    arm = plan.wager_over_wealth(plan.PTB)
    runs = completed([arm], lambda power, seed: 1 + a_decade * power + a_seed * seed)
    assert f"of wealth | **{verdict}**: {6 * a_decade:.3f}" in pages.markdown("wager-targets", runs)


@pytest.mark.parametrize("lost", [(0, 0), (0, 2), (3, 0)])
def test_wager_is_not_flat_if_any_run_diverged(lost):
    arm = plan.wager_over_wealth(plan.PTB)
    runs = completed([arm], lambda power, seed: math.nan if (power, seed) == lost else 1)
    assert f"of wealth | **{FAILS}**" in pages.markdown("wager-targets", runs)


def test_no_machine_chooses_the_precision_of_a_small_run():
    for arm in (arm for part, arms in plan.parts().items() if part != "full" for arm in arms):
        usual = plan.config(arm.experiment).trainer.precision
        assert arm.changes.get("trainer.precision", usual) == "32-true", arm


def test_a_verdict_on_three_seeds_needs_over_four_standard_errors():
    verdicts = [Estimate(value, 0.1).below(1) for value in (0.56, 0.58, 1.42, 1.44, math.inf)]
    assert verdicts == [HOLDS, UNDECIDED, UNDECIDED, FAILS, FAILS]


@pytest.mark.parametrize("spread", [0.1, 1, 3])
def test_a_verdict_on_a_difference_is_welchs_test(spread):
    for ours, theirs in np.random.default_rng(0).normal([[2], [0]], [[1], [spread]], (40, 2, 3)):
        first, second = (Estimate(seeds.mean(), stats.sem(seeds)) for seeds in (ours, theirs))
        is_chance = stats.ttest_ind(ours, theirs, equal_var=False).pvalue > 0.05
        assert ((first - second).below(0) == UNDECIDED) == is_chance


@pytest.mark.parametrize(("optimum", "seeds"), [(0, 1), (0.25, 3), (0.75, 3)])
def test_a_second_recipe_is_tuned_finely_and_gets_seeds_only_if_it_is_better(optimum, seeds):
    plain, *_, second = arms = plan.recipes("digits", "adamw")
    runs = completed(arms, lambda power, seed: abs(power - optimum) - seed / 100)
    assert second.best(runs).scale == pytest.approx(10**optimum, rel=0.01)
    assert len(second.best(runs).runs) == seeds and len(plain.best(runs).runs) == 3
    assert Estimate.of_best(arms, runs).value == pytest.approx(-0.01, abs=0.002)
    assert not Estimate.of_best(arms, plain.runs_in(runs)).settled


def test_there_is_no_verdict_while_any_rival_lacks_runs():
    arm = plan.swept("digits", "adam")
    runs = completed([arm], lambda power, seed: abs(power + 1) + seed / 100)
    coarse = runs[(runs["seed"] == 0) & runs["scale"].isin([10.0**power for power in arm.grid])]

    def verdict(kept):
        rivals = least([Estimate(-1, 0), Estimate.of_best([arm], kept)])
        return (Estimate(-2, 0) - rivals).below(0)

    assert [verdict(kept) for kept in (coarse[1:], coarse, runs)] == [NOT_RUN, OPEN, HOLDS]


@pytest.mark.slow
def test_a_run_in_the_tables_is_not_run_again(tmp_path):
    arm = Arm("digits", "sgd", changes={"trainer.max_steps": 25}, grid=(0, 30), highest=30)
    Study(tmp_path / "tables", tmp_path / "work", None, ["hydra.launcher.n_jobs=1"]).complete([arm])
    assert load([tmp_path / "tables"]).runs["status"].tolist() == ["finished", "diverged"]
    assert not Study(tmp_path / "tables", tmp_path / "other work", None, []).lacking([arm])


def test_runs_on_other_data_are_kept_out_of_the_tables(tiny, tmp_path):
    study = Study(tmp_path / "tables", tmp_path / "work", None, [])
    train(study.work / "first", *tiny["language"])
    study.gather()
    (tmp_path / "other.txt").write_text("some other words than before\n" * 2000)
    train(study.work / "second", *tiny["language"], f"data.path={tmp_path / 'other.txt'}", "seed=1")
    with pytest.raises(SystemExit, match="other data"):
        study.gather()
    assert len(load([study.tables]).runs) == 1


@pytest.mark.parametrize("text", ["# nothing\n\n", "scale='1\n", None])
def test_a_bad_list_of_jobs_is_refused(tmp_path, text):
    if text:
        (tmp_path / "jobs").write_text(text)
    assert str(tmp_path / "jobs") in refused("-m", f"hydra.sweeper.jobs={tmp_path / 'jobs'}")


def test_the_pages_show_the_kept_runs():
    runs, shown = load([RESULTS]).runs, set()
    for page in (REPO / "README.md", *RESULTS.glob("*.md")):
        text = page.read_text("utf-8")
        assert pages.filled_in(text, runs) == text, f"{page.name}: run make reproduce ARGS=--parts"
        shown |= set(re.findall(r"<!-- table: ([\w-]+)", text))
    assert shown == pages.TABLES.keys()
