"""The command `coinbet-online`, which `scripts/online.py` also runs."""

import json
import sys
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from coinbet.errors import UserError, require_count
from coinbet.online.checks import require_choice

# By name, so that `--help` waits for no import and each study only for its own.
STUDIES = {
    "regression": "coinbet.online.studies.regression:Regression",
    "regret": "coinbet.online.studies.regret:Regret",
    "preconditioning": "coinbet.online.studies.preconditioning:Preconditioning",
    "conversion": "coinbet.online.studies.conversion:Conversion",
}
RECORD = "study.json"
LIBRARIES = ("coinbet", "cvxpy", "duckdb", "numba", "numpy", "scipy", "torch")


def main() -> None:
    hydra.main("pkg://coinbet.online.conf", "online", version_base="1.3")(_task)()


def _task(config: DictConfig) -> None:
    settings: Any = OmegaConf.to_container(config, resolve=True)
    try:
        run(settings, Path(HydraConfig.get().runtime.output_dir))
    except (UserError, OSError, MemoryError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        sys.exit(130)


def run(settings: dict[str, Any], folder: Path) -> None:
    from coinbet.online import tables
    from coinbet.online.studies.base import Study
    from coinbet.reports import page
    from coinbet.reports.csv_files import write_csv

    options = dict(settings["study"])
    name = require_choice("study.name", options.pop("name"), STUDIES)
    study: Study = _build(resolve_name(STUDIES[name]), "study", options)
    seed = require_count("seed", settings["seed"], least=0)
    data = _build(tables.DataOptions, "data", settings["data"])
    if not study.bundled and data != tables.DataOptions():
        raise UserError(f"study={name} makes its own data, so it takes no keys under data")
    _refuse_used(folder, settings)

    outcome = study.run(tables.load(data, study.bundled) if study.bundled else [], seed)
    record = {"settings": settings, "versions": {name: version(name) for name in LIBRARIES}}
    (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n")
    for file, table in outcome.files.items():
        write_csv(table, folder / file)
    index = page.write(outcome.document, folder)
    for section in outcome.document.sections:
        for warning in section.warnings:
            print(f"{section.title}: {warning}", file=sys.stderr)
    print(outcome.document.summary, index, sep="\n")


def _build(kind: type, group: str, options: dict[str, Any]) -> Any:
    known = [field.name for field in fields(kind)]
    for key in options:
        require_choice(f"a key under {group}", key, known)
    return kind(**options)


def _refuse_used(folder: Path, settings: dict[str, Any]) -> None:
    """A study may replace its own results, and nothing else."""
    if before := _recorded(folder):
        now = _flat(settings)
        if keys := [key for key in before | now if before.get(key) != now.get(key)]:
            raise UserError(
                f"{folder} holds a study that differs in {', '.join(keys)}: "
                "choose another hydra.run.dir"
            )
        return
    for name in (RECORD, "results.csv", "curves.csv", "index.html"):
        if (folder / name).exists():
            raise UserError(f"{folder / name} is not a study's: choose another hydra.run.dir")


def _recorded(folder: Path) -> dict[str, Any]:
    """The settings of the study in that folder; none if there is no record, or it is not ours."""
    try:
        return _flat(json.loads((folder / RECORD).read_text())["settings"])
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    groups = {f"{g}.{key}": value for g in ("study", "data") for key, value in settings[g].items()}
    return groups | {"seed": settings["seed"]}
