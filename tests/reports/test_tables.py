import csv
import json
import shutil

import pandas as pd
import pytest

from coinbet.errors import UserError
from coinbet.reports.analysis import comparisons
from coinbet.reports.tables import load
from tests.reports.folders import write_run, write_sweep


def series_names(root):
    return {c.title: [series.name for series in c.series] for c in comparisons(load([root]))}


def test_a_run_becomes_one_row_with_every_metric_and_one_curve_row_a_step(tmp_path):
    folder = write_run(tmp_path / "deep" / "down", "recursive", 10.0, seed=3, loss=0.5)
    with (folder / "metrics.jsonl").open("a") as file:
        file.write(json.dumps({"step": 100, "seconds": 10, "test_loss": 0.6, "bleu": 7}) + "\n")

    for root in (tmp_path, folder):
        tables = load([root])
        [run] = tables.runs.itertuples()
        assert (run.optimizer, run.knob, run.scale, run.seed) == ("recursive", 10, 10, 3)
        assert (run.status, run.steps, run.variant) == ("finished", 100, "")
        assert (run.train_loss, run.val_loss, run.test_loss, run.bleu) == (0.45, 0.5, 0.6, 7)
        assert tables.curves["step"].tolist() == [25, 50, 75, 100]
        assert tables.curves[["train_loss", "val_loss", "wealth"]].notna().all(axis=None)


def test_the_lowest_loss_of_an_overfitted_run_is_beside_its_final_one(tmp_path):
    write_run(tmp_path, loss=4.0)
    [run] = load([tmp_path]).runs.itertuples()
    assert (run.lowest_val_loss, run.val_loss) == (pytest.approx(4 - 1.7 * 0.75**3), 4)


def test_killed_failed_and_damaged_runs_are_rows_without_a_final_loss(tmp_path):
    killed, early, damaged, newer = (write_run(tmp_path, seed=seed) for seed in range(4))
    (killed / "result.json").unlink()
    (killed / "metrics.jsonl").write_bytes((killed / "metrics.jsonl").read_bytes()[:-9])
    (early / "run.json").unlink()
    failure = {"format": 1, "status": "failed", "error": f"no data in {tmp_path}/ptb"}
    (early / "result.json").write_text(json.dumps(failure))
    (damaged / "run.json").write_text("{")
    (newer / "result.json").write_text('{"format": 2}')

    tables = load([tmp_path])
    runs = tables.runs.sort_values("folder")
    assert runs["status"].tolist() == ["unfinished", "failed", "unreadable", "unreadable"]
    assert runs["steps"].iloc[0] == 100
    assert runs["error"].iloc[1] == "no data in .../ptb"
    assert runs["val_loss"].isna().all() and not runs["counted"].any()
    tables.write(tmp_path)
    assert str(tmp_path) not in (tmp_path / "runs.csv").read_text()


def test_scale_and_a_directly_set_knob_are_seeds_of_one_setting(tmp_path):
    write_run(tmp_path, scale=0.1, knob=1e-3 * 0.1, seed=0)
    write_run(tmp_path, scale=0.09999999999999999, knob=1e-4, seed=1)
    [comparison] = comparisons(load([tmp_path]))
    assert [len(setting.runs) for setting in comparison.series[0].settings] == [2]


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("data.fingerprint", "d1", "d2"),
        ("trainer.precision", "32-true", "bf16-mixed"),
        ("batch_norm_batch", 32, 64),
        ("model.width", 128, 256),
    ],
)
def test_undeclared_conditions_get_a_comparison_of_their_own(tmp_path, key, first, second):
    write_run(tmp_path, seed=0, settings={key: first})
    write_run(tmp_path, seed=1, settings={key: second})
    write_run(tmp_path, "cocob", settings={key: second})
    assert series_names(tmp_path) == {
        f"digits, {key}={first}": ["Adam"],
        f"digits, {key}={second}": ["COCOB", "Adam"],
    }
    assert set(load([tmp_path]).runs["variant"]) == {f"{key}={first}", f"{key}={second}"}


def test_a_declared_variant_leaves_the_plain_runs_plain(tmp_path):
    write_run(tmp_path, settings={"batch_norm_batch": 32})
    write_run(tmp_path, variant="data.batch_size=64", settings={"batch_norm_batch": 64})
    betas = {"batch_norm_batch": 32, "optimizer.betas": [0.5, 0.9]}
    write_run(tmp_path, variant="optimizer.betas=[0.5, 0.9]", settings=betas)
    write_run(tmp_path, schedule="warmup_cosine", settings={"batch_norm_batch": 32})
    assert series_names(tmp_path) == {
        "digits": ["Adam", "Adam, optimizer.betas=[0.5, 0.9]", "Adam, warmup_cosine"],
        "digits, data.batch_size=64": ["Adam"],
    }


def test_an_edited_optimizer_file_makes_a_new_series(tmp_path):
    write_run(tmp_path, "sgd", settings={"optimizer.momentum": 0.9})
    write_run(tmp_path, "sgd", settings={"optimizer.momentum": 0.5})
    write_run(tmp_path, "adam", knob=0.001)
    write_run(tmp_path, "adam", knob=0.003)
    assert series_names(tmp_path)["digits"] == [
        "Adam, optimizer.default_knob=0.001",
        "Adam, optimizer.default_knob=0.003",
        "SGD, optimizer.momentum=0.5",
        "SGD, optimizer.momentum=0.9",
    ]


def test_an_undeclared_difference_does_not_merge_into_a_declared_one(tmp_path):
    half = {"trainer.precision": "bf16"}
    write_run(tmp_path, seed=0)
    write_run(tmp_path, seed=1, settings=half)
    write_run(
        tmp_path, seed=2, settings=half | {"model.depth": 9}, variant="trainer.precision=bf16"
    )
    assert load([tmp_path]).runs["variant"].nunique() == 3


def test_a_seed_found_twice_counts_once_and_cannot_hide_a_divergence(tmp_path):
    copied = write_run(tmp_path, seed=0, loss=0.9)
    shutil.copytree(copied, tmp_path / "backup" / "copy")
    (tmp_path / "backup" / "copy" / "result.json").unlink()
    write_run(tmp_path, seed=1, loss=None)
    write_run(tmp_path, seed=1, loss=0.8)
    write_run(tmp_path, seed=2, loss=0.7)
    write_run(tmp_path, seed=2, loss=0.6)

    tables = load([tmp_path, tmp_path])
    assert len(tables.runs) == 5
    assert tables.runs[tables.runs["counted"]]["val_loss"].fillna(0).tolist() == [0.9, 0, 0.6]
    assert not tables.curves.duplicated(["id", "step"]).any()


NAMES = ["=1+1", "+x", "-x", "@x", "\tx", " =x", "'quoted", "nan", "1e5", 'a,"b"\nc', "é"]


def test_names_are_text_in_a_spreadsheet_and_read_back_unchanged(tmp_path):
    for name in NAMES:
        write_run(tmp_path / "runs", name, experiment=name, result={"metrics": {"=cell": -1}})
    write_run(tmp_path / "runs", loss=None)
    tables = load([tmp_path / "runs"])
    (out := tmp_path / "out").mkdir()
    tables.write(out)

    with (out / "runs.csv").open(newline="", encoding="utf-8") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == ["-1"]
    again = load([out])
    assert set(again.runs["optimizer"]) == {*NAMES, "adam"}
    pd.testing.assert_frame_equal(again.runs, tables.runs, check_exact=True)
    pd.testing.assert_frame_equal(again.curves, tables.curves, check_exact=True)


def test_tables_stand_in_for_deleted_runs_and_pool_with_new_ones(tmp_path):
    write_run(tmp_path / "old", seed=0)
    write_run(tmp_path / "old", seed=0, settings={"data.fingerprint": "d2"})
    (kept := tmp_path / "kept").mkdir()
    load([tmp_path / "old"]).write(kept)
    shutil.rmtree(tmp_path / "old")
    write_run(tmp_path / "new", seed=1)

    tables = load([kept, tmp_path / "new"])
    assert [c.runs["seed"].tolist() for c in comparisons(tables)] == [[0, 1], [0]]
    assert set(tables.curves["id"]) == set(tables.runs["id"])


def test_a_job_that_ran_at_the_second_try_replaces_its_failure_in_kept_tables(tmp_path):
    folder = write_run(tmp_path)
    (folder / "run.json").rename(folder / "later")
    (folder / "result.json").write_text('{"format": 1, "status": "failed"}')
    load([tmp_path]).write(tmp_path)
    (folder / "later").rename(folder / "run.json")
    (folder / "result.json").unlink()
    assert load([tmp_path]).runs["status"].tolist() == ["unfinished"]


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        (["optimizer=adam,cocob"], 4),
        (["optimizer=ada*", "scale=1e-1"], 2),
        (["variant="], 4),
        (["trainer.max_steps=300"], 1),
        (["seed=1"], 1),
    ],
)
def test_only(tmp_path, filters, count):
    write_sweep(tmp_path, "adam", {0.1: [1], 1: [1, 1]})
    write_sweep(tmp_path, "adagrad", {0.1: [1]})
    longer = {"variant": "trainer.max_steps=300", "settings": {"trainer.max_steps": 300}}
    write_run(tmp_path, "cocob", **longer)
    tables = load([tmp_path]).only(filters)
    assert len(tables.runs) == tables.curves["id"].nunique() == count


def test_someone_elses_runs_csv_is_refused(tmp_path):
    (tmp_path / "runs.csv").write_text("name,time\nada,1\n")
    with pytest.raises(UserError, match="lacks experiment"):
        load([tmp_path])
