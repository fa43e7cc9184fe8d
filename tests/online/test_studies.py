"""The command, from its arguments to its files."""

import csv
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from coinbet.errors import UserError
from coinbet.online import learners, tables
from coinbet.online.cli import main
from coinbet.online.domains import Space
from coinbet.online.game import play
from coinbet.online.losses import Absolute
from coinbet.online.studies.conversion import Conversion, two_classes
from coinbet.online.studies.preconditioning import Preconditioning
from coinbet.online.studies.regression import Regression
from coinbet.reports import figures
from tests.commands import REPO, into
from tests.online.conftest import UNKNOWN_ID

SMALL = ["study.rates={least:0.01,most:1,per_decade:1}", "study.features=raw", "study.seeds=1"]


@pytest.fixture
def online(monkeypatch, tmp_path, openml):
    """Runs the command in this process, which has compiled the sweeps, and reads its results."""
    # Every figure is laid out. Rendering them too is left to the test of the real script.
    monkeypatch.setattr(figures, "save", draw_only)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["coinbet-online", *arguments, into(tmp_path / "out")])
        main()
        return pd.read_csv(tmp_path / "out/results.csv")

    return run


def draw_only(panel, stem):
    figures.draw(panel)
    stem.with_suffix(".png").touch()


def configured(*overrides):
    with initialize_config_module("coinbet.online.conf", version_base="1.3"):
        return compose("online", list(overrides))


def test_the_script_needs_no_arguments_for_data_and_loads_no_torch(tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", REPO / "scripts/online.py", *SMALL],
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},  # Compiling takes longer than 442 rows.
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"torch", "pytorch_lightning", "cvxpy"}
    [folder] = (tmp_path / "outputs").iterdir()
    assert done.stdout.splitlines()[-1] == str(folder / "index.html")
    assert "data:image/png;base64,iVBOR" in (folder / "index.html").read_text()
    results = pd.read_csv(folder / "results.csv")
    assert list(results)[:4] == ["dataset", "learner", "rate", "loss"]
    assert (set(results["dataset"]), len(results)) == ({"diabetes"}, 1 + 3 * 3)


def test_a_users_table_gets_its_progressive_loss_and_its_names_stay_text(online, tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    path = tmp_path / "=<b>.csv"
    np.savetxt(path, rows, delimiter=",", header="<script>,b,y", comments="")
    arguments = [f"data.path='{path}'", "data.target=y", *SMALL, "study.shuffle=false"]
    results = online(*arguments).set_index(["learner", "rate"])

    losses = Absolute(np.column_stack([rows[:, :2], np.ones(40)]), rows[:, 2])
    game = play(learners.DiagonalAdaGrad(Space(3), 0.1), losses)
    assert results["loss"]["adagrad", 0.1] == pytest.approx(game.suffered.mean())
    page = (tmp_path / "out/index.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page and "<b>" not in page
    with (tmp_path / "out/results.csv").open() as file:
        assert next(csv.DictReader(file))["dataset"] == "'=<b>"

    record = json.loads((tmp_path / "out/study.json").read_text())
    assert record["settings"]["data"]["target"] == "y"
    with pytest.raises(SystemExit, match="differs in seed"):
        online(*arguments, "seed=1")


def table_of(name, features, targets, classes=()):
    features = np.array(features, float)
    names = list(map(str, range(features.shape[1])))
    return tables.Table(name, features, np.array(targets, float), names, "y", classes)


def test_the_summary_follows_from_the_results():
    features = np.random.default_rng(0).normal(size=(300, 2))
    data = [table_of(str(size), features * [1, size], features @ [3, 3]) for size in (1, 1e4)]
    grid = {"least": 1e-3, "most": 1e3, "per_decade": 1}
    outcome = Regression("sgd", grid, ["raw", "standardised"], True, seeds=2).run(data, seed=0)
    results = outcome.files["results.csv"].fillna({"rate": 0})
    assert results.groupby("seed")["loss"].sum().nunique() == 2
    means = results.groupby(["features", "learner", "dataset", "rate"])["loss"].mean()
    # Standardising undoes the scale of a feature.
    np.testing.assert_allclose(*(means["standardised", "sgd", table.name] for table in data))

    raw = outcome.document.sections[0]
    ratios = [means["raw", "pistol", t.name, 0] / means["raw", "sgd", t.name].min() for t in data]
    assert [row[-1] for row in raw.tables[0].rows] == [f"{ratio:.3f}" for ratio in ratios]
    assert "on 1 of 2 tables" in raw.summary
    assert ["on 10000.0: the best rate, 0.001, is at the edge" in w for w in raw.warnings] == [True]
    losses = means["raw", "sgd"].unstack("dataset")
    assert raw.tables[1].rows[0][-1].startswith(f"{(losses / losses.min()).max(axis=1).min():.3g}×")


def test_a_target_that_is_always_zero_still_draws():
    grid = {"least": 1, "most": 1, "per_decade": 1}
    data = [table_of(name, [[1], [2]], [0, 0]) for name in "ab"]
    summary, first, _ = Regression("sgd", grid, "raw", False, 1).run(data, 0).document.sections
    assert "on 0 of 2" in summary.summary
    for panel in (*summary.panels, *first.panels):
        figures.draw(panel)


def test_openml_is_asked_only_for_the_ids_given_and_only_once(online, openml):
    tables.load(tables.DataOptions())
    assert openml == []
    assert set(online("data.openml=7", *SMALL)["dataset"]) == {"7_flats"}
    assert {path.split("/")[-1] for path in openml} == {"7"}
    openml.clear()
    [table] = tables.load(tables.DataOptions(openml=[7]))
    assert openml == []
    assert table.feature_names == ["size", "floor=1", "floor=2"]
    assert table.targets.tolist() == [500, 900, 700]
    [table] = tables.load(tables.DataOptions(openml=7, target="size", ignore="floor"))
    assert table.feature_names == ["rent"]


def test_the_default_list_is_the_tutorials(openml):
    found = tables.load(tables.DataOptions(openml=list(configured("data=openml").data.openml)))
    ids = {int(table.name.removesuffix("_flats")) for table in found}
    assert ids == {1187, 1188, 1189, 215, 218, 344, 564, 574, 537, 573}


def test_regret_curves_stay_under_their_bounds(online):
    results = online("study=regret", "study.rounds=4", "study.dimension=3")
    bounded = results.dropna(subset="bound")
    assert (bounded["regret"] <= bounded["bound"]).all()
    unbounded = set(results["learner"]) - set(bounded["learner"])
    assert unbounded >= {"follow the leader", "Adam", "Recursive", "COCOB"}
    assert bounded["learner"].nunique() == 7
    leader = results.query("dataset == 'alternating' and learner == 'follow the leader'")
    assert leader["regret"].tolist() == [0.5, 1.5, 2.5, 3.5]


def test_preconditioning_reports_the_end_of_its_curves(online, tmp_path):
    sizes = ["study.points=5", "study.dimension=3", "study.passes=20", "study.seeds=1"]
    results = online("study=preconditioning", *sizes, "study.bettors=[recursive,cocob]")
    curves = pd.read_csv(tmp_path / "out/curves.csv")
    last_tenth = [curves.loc[curves["round"] == end, "loss"] for end in (95, 100)]
    np.testing.assert_allclose(results["loss"], np.mean(last_tenth, axis=0))
    assert set(results["dataset"]) == {"flattest", "steepest"}
    steep = curves.query("dataset == 'steepest' and learner != 'adagrad'").groupby("learner")
    assert (steep["loss"].last() < steep["loss"].first()).tolist() == [True, True]


@pytest.mark.parametrize(("direction", "axis"), [("flattest", 0), ("steepest", -1)])
def test_the_optimum_lies_along_the_direction_asked_for(direction, axis):
    study = configured("study=preconditioning", "study.points=20000", "study.dimension=4").study
    options = OmegaConf.to_container(study)
    del options["name"]
    losses, optimum = Preconditioning(**options).problem(direction, np.random.default_rng(0))
    variances, axes = np.linalg.eigh(np.cov(losses.features.T))
    assert variances[-1] / variances[0] == pytest.approx(750, rel=0.05)
    assert abs(axes[:, axis] @ optimum) == pytest.approx(10, rel=1e-3)
    assert (losses(optimum), np.mean(losses.targets**2)) == pytest.approx((0, 1))


def test_averaging_withstands_label_noise_on_real_digits(online):
    results = online("study=conversion", "study.noise=[0,0.3]", "study.seeds=3")
    errors = results.groupby(["noise", "learner"])["loss"].mean()
    assert len(errors) == 2 * 6
    assert errors[0, "average"] < errors[0.3, "average"] < errors[0.3, "last"] - 0.05
    assert errors[0.3, "average"] < 0.3  # So the test labels are the true ones.


def test_any_target_with_an_order_or_two_labels_gives_two_classes():
    features = np.ones((10, 1))
    assert two_classes(table_of("t", features, range(10)))[0].tolist() == [-1] * 5 + [1] * 5
    labels, question = two_classes(table_of("t", features, [0] + [1] * 9, ["no", "yes"]))
    assert (labels.tolist(), question) == ([-1] + [1] * 9, "Is 'y' 'yes'?")
    for table, message in (
        (table_of("t", features, [1] * 10), "only one value"),
        (table_of("t", features, [0, 1] + [2] * 8, "abc"), "3 labels"),
        (table_of("t", features[:2], [0, 1]), "too few rows"),
    ):
        with pytest.raises(UserError, match=message):
            Conversion([0], 1, False, 1).run([table], 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.path=nowhere.csv", "no such file"),
        ("data.target=price", "bundled table.*no column 'price'"),
        (f"data.openml={UNKNOWN_ID}", f"OpenML data set {UNKNOWN_ID}.*not found"),
        ("data.openml=7 data.target=floor", "'floor', holds labels"),
        ("study.rates.per_decade=1000000000", "limit is 1,000"),
        ("+study.rate=1", "a key under study must be one of baselines, rates"),
        ("study.baselines=adam", "study.baselines must be one of"),
        ("study=regret study.dimension=100000", "full-matrix AdaGrad takes at most 1000"),
        ("study=regret data.path=a.csv", "makes its own data"),
        ("study=conversion study.noise=10", "study.noise must be a number from 0 to 0.5"),
    ],
)
def test_bad_input_gets_one_error_and_no_files(online, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=f"^Error: .*{message}"):
        online(*arguments.split())
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("name", "content"), [("results.csv", "mine"), ("study.json", "mine"), ("study.json", "{}")]
)
def test_somebody_elses_results_are_not_replaced(online, tmp_path, name, content):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text(content)
    with pytest.raises(SystemExit, match="is not a study's"):
        online()
