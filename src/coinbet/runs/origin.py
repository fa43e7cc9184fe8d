"""Where a result came from: code, libraries and hardware."""

import hashlib
import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import coinbet

_PACKAGE = Path(coinbet.__file__).parent
_LIBRARIES = (
    "coinbet",
    "datasets",
    "hydra-core",
    "numpy",
    "pytorch-lightning",
    "tokenizers",
    "torch",
    "torchvision",
    "transformers",
)
_NO_PART_IN_TRAINING = ("reports", "online")


def origin(device: str) -> dict[str, Any]:
    # A virtual environment inside somebody else's checkout does not make that commit ours.
    in_checkout = _git("ls-files", "__init__.py")
    changes = _git("diff", "HEAD") + _git("status", "--porcelain") if in_checkout else ""
    return {
        "code": code_digest(),
        "commit": _git("rev-parse", "HEAD") if in_checkout else None,
        "uncommitted": _digest(changes.encode()) if changes else None,
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "device": device,
    }


@cache
def code_digest() -> str:
    """Of the source that training runs. Unlike a commit, it is blind to docs and results."""
    files = sorted(file.relative_to(_PACKAGE) for file in _PACKAGE.rglob("*.py"))
    used = (file for file in files if file.parts[0] not in _NO_PART_IN_TRAINING)
    return _digest(b"\0".join((_PACKAGE / file).read_bytes() for file in used))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _git(*arguments: str) -> str:
    if not shutil.which("git"):
        return ""
    command = ["git", "--no-optional-locks", *arguments]
    done = subprocess.run(command, cwd=_PACKAGE, capture_output=True, text=True, errors="replace")
    return done.stdout.strip()
