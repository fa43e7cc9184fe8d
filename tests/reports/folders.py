"""Run folders with chosen outcomes, laid out as training writes them."""

import json
import uuid

SETTINGS = {"data.fingerprint": "d1", "trainer.max_steps": 100, "trainer.precision": "32-true"}
KNOBS = {"recursive": ("initial_wealth", 1.0), "cocob": ("1/alpha", 0.01)}


def run_record(optimizer="adam", scale=1.0, seed=0, settings=None, code="aaaa", **fields):
    knob_name, default = KNOBS.get(optimizer, ("lr", 1e-3))
    return {
        "format": 1,
        "id": uuid.uuid4().hex,
        "experiment": "digits",
        "optimizer": optimizer,
        "knob_name": knob_name,
        "knob": default * scale,
        "scale": scale,
        "schedule": "constant",
        "variant": "",
        "seed": seed,
        "max_steps": 100,
        "weight_decay": 0.0,
        "gradient_clip": None,
        "settings": SETTINGS | (settings or {}),
        "chosen": {"precision": "32-true"},
        "origins": [{"code": code, "commit": None, "versions": {"torch": "2"}, "device": "CPU"}],
        **fields,
    }


def write_run(root, optimizer="adam", scale=1.0, seed=0, loss=1.0, *, result=None, points=4, **run):
    """A run whose loss falls from 2.3 to `loss`. With `loss=None` it diverges half-way."""
    record = run_record(optimizer, scale, seed, **run)
    rows = []
    for point in range(1, (points if loss else points // 2) + 1):
        step, final = 100 * point // points, loss or 3.0
        now = final + (2.3 - final) * (1 - point / points) ** 3
        when = {"step": step, "seconds": step / 10}
        wealth = {"wealth": scale * (1 + step)} if optimizer in KNOBS else {}
        rows.append(when | {"train_loss": 0.9 * now} | wealth)
        rows.append(when | {"val_loss": now, "val_top1": 1 / (1 + now)})
    metrics = {"train_loss": 0.9 * loss, "val_top1": 1 / (1 + loss)} if loss else {}
    outcome = {
        "format": 1,
        "status": "finished" if loss else "diverged",
        "optimizer": optimizer,
        "seed": seed,
        "steps": rows[-1]["step"],
        "val_loss": loss,
        "step_seconds": 0.1,
        "resumed_from_step": 0,
        "skipped_steps": 0,
        "seconds": rows[-1]["seconds"],
        "metrics": metrics,
        "error": None,
    }
    root.mkdir(parents=True, exist_ok=True)
    folder = root / f"{len(list(root.iterdir())):04}"
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "result.json").write_text(json.dumps(outcome | (result or {})))
    return folder


def write_sweep(root, optimizer, losses, **run):
    """`losses` maps each scale to its seeds' losses."""
    for scale, seeds in losses.items():
        for seed, loss in enumerate(seeds):
            write_run(root, optimizer, scale, seed, loss, **run)
