import json

import pytest

from coinbet.errors import UserError
from coinbet.reports import wandb_report
from coinbet.reports.cli import main
from coinbet.reports.findings import describe
from coinbet.reports.tables import load
from tests.reports.folders import write_sweep
from tests.reports.wandb_server import serve


@pytest.fixture
def server(monkeypatch, tmp_path):
    with serve(monkeypatch, tmp_path) as server:
        yield server


@pytest.fixture
def runs(tmp_path):
    write_sweep(tmp_path / "runs", "adam", {1: [1.4, 1.6], 10: [0.9, 1.1], 100: [None]})
    write_sweep(tmp_path / "runs", "a|b <i>", {1: [1.2]})
    return tmp_path / "runs"


def test_the_saved_report_holds_the_pages_comparison(server, runs, capsys, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")  # As it is left after training offline.
    main([str(runs), "--wandb", "team/lab"])
    assert f"{server.url}/team/lab/reports/" in capsys.readouterr().out
    [saved] = server.reports
    assert (saved["entityName"], saved["projectName"]) == ("team", "lab")

    blocks = json.loads(saved["spec"])["blocks"]
    headings = [block["children"][0]["text"] for block in blocks if block["type"] == "heading"]
    tables = load([runs])
    for panel in describe(tables).sections[0].panels:
        assert any(heading.startswith(panel.title) for heading in headings)
    answer = next(block["content"] for block in blocks if block["type"] == "markdown-block")
    assert r"| a\|b \<i\> |" in answer and r"1\.000 ± 0\.14" in answer
    assert "Adam diverged at scale 100." in saved["spec"]

    robustness, steps, _ = (block["metadata"] for block in blocks if block["type"] == "panel-grid")
    scatter, curves = (
        g["panelBankSectionConfig"]["panels"][0]["config"] for g in (robustness, steps)
    )
    assert scatter["xAxis"] == "config:scale.value" and scatter["xAxisLogScale"]
    assert scatter["yAxis"] == "summary:val_loss"
    assert (curves["xAxis"], curves["metrics"]) == ("step", ["val_loss"])
    drawn = {s["name"]: s["filters"]["filters"][0]["value"] for s in steps["runSets"]}
    adam = tables.runs[tables.runs["optimizer"] == "adam"]
    assert drawn["Adam"] == adam["id"][adam["scale"] == 10].tolist()
    assert drawn["Adam (untuned)"] == adam["id"][adam["scale"] == 1].tolist()


def test_a_refusal_is_a_message(server, runs):
    server.refuse = "upsertView"
    with pytest.raises(UserError, match="did not save the report to team/lab"):
        wandb_report.save(describe(load([runs])), "team", "lab")


def test_a_missing_login_is_a_message(server, runs, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    with pytest.raises(UserError, match="wandb login"):
        wandb_report.save(describe(load([runs])), "team", "lab")
