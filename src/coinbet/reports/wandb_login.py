"""The login to Weights & Biases, checked without a prompt and without reporting home."""

import os
from typing import Any

import wandb

from coinbet.errors import UserError


def settings_for(mode: str | None, **settings: Any) -> wandb.Settings:
    """Settings to start the client with. A mode of None stands for W&B's own setting."""
    # These two have no effect as arguments. Whoever has set them keeps their value.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_DOCKER", "")  # Or it asks Kubernetes for the image's name.
    if mode:
        settings["mode"] = mode
    return wandb.Settings(**settings)


def require_login(mode: str | None) -> None:
    """Raise unless the server accepts the user's key, or the mode needs no server."""
    try:
        settings = wandb.setup(settings_for(mode)).settings
        if settings.mode in ("offline", "dryrun", "disabled"):
            return
        if not wandb.login(prompt=False, verify=True):
            raise UserError(
                "Not logged in to Weights & Biases. Run `wandb login` or set WANDB_API_KEY. "
                "Training needs no login with logger.mode=offline."
            )
    except (wandb.Error, ValueError) as error:
        raise UserError(f"Cannot use Weights & Biases: {error}") from error
    finally:
        # The client leaves the address of its helper process in the environment, where jobs
        # launched from here would inherit it, even on other machines.
        wandb.teardown()
