"""A bare `--help`. Hydra takes a second to list the choices, copying its repository for each."""

from pathlib import Path

import yaml

import coinbet.conf

_CONFIGS = Path(coinbet.conf.__file__).parent


def usage() -> str:
    groups = {
        folder.name: sorted(file.stem for file in folder.glob("*.yaml"))
        for folder in sorted(_CONFIGS.iterdir())
    }
    choices = "".join(f"{group}: {', '.join(names)}\n" for group, names in groups.items() if names)
    template = yaml.safe_load((_CONFIGS / "hydra/help/coinbet.yaml").read_text())["template"]
    return template.replace("$APP_CONFIG_GROUPS", choices)
