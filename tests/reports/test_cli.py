import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from coinbet.reports.cli import main
from coinbet.reports.tables import load
from tests.reports.folders import write_run, write_sweep

SCRIPT = Path(__file__).parents[2] / "scripts" / "report.py"


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_script_needs_no_torch_and_its_tables_alone_rebuild_every_byte(tmp_path):
    write_sweep(tmp_path, "adam", {0.1: [2], 1: [1, 1.1], 10: [None]})
    write_sweep(tmp_path, "recursive", {1: [0.9], 10: [50]})
    command = [sys.executable, "-X", "importtime", SCRIPT, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"torch", "pytorch_lightning", "hydra", "coinbet.runs", "wandb"}
    report = tmp_path / "report"
    assert done.stdout == f"6 runs: 5 finished, 1 diverged.\n{report / 'index.html'}\n"
    promised = "experiment optimizer knob scale schedule variant seed steps status val_loss"
    assert set(promised.split()) <= set(pd.read_csv(report / "runs.csv"))
    for name in ("robustness", "tuning", "steps", "time", "wealth"):
        assert (report / f"figures/digits-{name}.png").read_bytes().startswith(b"\x89PNG")
        pdf = (report / f"figures/digits-{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf

    main([str(report), "--out", str(tmp_path / "again")])
    assert files(tmp_path / "again") == files(report)


def test_a_second_report_removes_its_stale_figures_and_nothing_else(tmp_path):
    write_run(tmp_path, experiment="first", loss=None)
    (write_run(tmp_path, experiment="second") / "result.json").unlink()
    main([str(tmp_path)])
    figures = tmp_path / "report" / "figures"
    assert (figures / "first-robustness.pdf").exists()
    (figures / "mine.png").touch()

    main([str(tmp_path), "--only", "experiment=second"])
    assert [path.name for path in figures.iterdir()] == ["mine.png"]
    assert "unfinished" in (tmp_path / "report" / "index.html").read_text("utf-8")


def test_kept_tables_are_added_to_and_never_replaced(tmp_path):
    new, kept = str(tmp_path / "new"), str(tmp_path / "kept")
    write_run(tmp_path / "old")
    write_run(tmp_path / "new", seed=1)
    load([tmp_path / "old"]).write(tmp_path / "old")
    (tmp_path / "old").rename(kept)
    with pytest.raises(SystemExit, match="holds other runs"):
        main([new, "--out", kept])
    main([kept, new, "--out", kept])
    assert pd.read_csv(tmp_path / "kept/runs.csv")["seed"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing is not a folder"),
        (["empty"], "empty holds no runs"),
        (["runs", "--metric", "bleu"], "Choose from: val_loss"),
        (["runs", "--only", "adam"], "takes KEY=VALUE"),
        (["runs", "--only", "optimiser=adam"], "no key optimiser"),
        (["runs", "--only", "optimizer=sgd"], "values of optimizer: 'adam'"),
        (["runs", "--margin", "5%"], "such as 0.1"),
        (["runs", "--wandb", "lab"], "expected ENTITY/PROJECT"),
        (["runs", "--out", "kept/runs.csv"], "File exists"),
        (["kept", "--out", "kept", "--only", "seed=0"], "would drop runs"),
    ],
)
def test_a_mistake_is_one_message(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "runs")
    for name in ("empty", "kept"):
        (tmp_path / name).mkdir()
    (tmp_path / "kept" / "runs.csv").touch()
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code
    assert message in f"{stop.value.code}{capsys.readouterr().err}"
    assert not (tmp_path / "runs" / "report").exists()
