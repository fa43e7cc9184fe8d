"""A finished run's `model/` folder: final weights, with their tokenizer or class names."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from omegaconf import OmegaConf
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from tokenizers import Tokenizer
from torch import nn

from coinbet.errors import UserError
from coinbet.runs.build import construct
from coinbet.runs.folder import RunFolder, write_text

if TYPE_CHECKING:  # opening a model does without Lightning
    from coinbet.data.base import Description
    from coinbet.tasks.base import Task

_WEIGHTS = "model.safetensors"
_ARGUMENTS = "arguments.json"
_CLASSES = "classes.json"
TOKENIZER = "tokenizer.json"

Vocabulary = Tokenizer | list[str] | None


class Trained(NamedTuple):
    model: nn.Module
    vocabulary: Vocabulary
    """The tokenizer of a text model, or the class names of a classifier."""


def save_trained(task: "Task", data: "Description", folder: RunFolder) -> None:
    write_text(folder.model / _ARGUMENTS, json.dumps(data.model_arguments))
    if isinstance(data.vocabulary, Tokenizer):
        write_text(folder.model / TOKENIZER, data.vocabulary.to_str())
    elif data.vocabulary is not None:
        write_text(folder.model / _CLASSES, json.dumps(data.vocabulary))
    for name, text in task.companion_files().items():
        write_text(folder.model / name, text)
    weights = folder.model / _WEIGHTS
    try:
        save_model(task.model, str(weights), metadata={"format": "pt"})
    except SafetensorError as error:
        raise UserError(f"cannot write {weights}: {error}") from error
    with weights.open("rb") as file:
        os.fsync(file.fileno())


def finished(path: Path) -> RunFolder:
    folder = RunFolder(path.expanduser())
    result = folder.read(folder.result)
    if result is None or result["status"] != "finished":
        state = f"its status is {result['status']}" if result else "it has no result.json"
        raise UserError(f"{path} is not the folder of a finished run: {state}")
    return folder


def load_trained(path: Path) -> Trained:
    folder = finished(path)
    config: Any = OmegaConf.to_container(OmegaConf.load(folder.config))
    arguments = json.loads((folder.model / _ARGUMENTS).read_text())
    model = construct("model", config["model"], **arguments)
    load_weights(model, folder)
    return Trained(model.eval(), read_vocabulary(folder))


def load_weights(model: nn.Module, folder: RunFolder) -> None:
    weights = folder.model / _WEIGHTS
    try:
        load_model(model, weights)
    except (RuntimeError, SafetensorError) as error:
        detail = " ".join(str(error).split())[:300]
        raise UserError(f"{weights} does not fit the model: {detail}") from error


def read_vocabulary(folder: RunFolder) -> Vocabulary:
    if (folder.model / TOKENIZER).exists():
        return Tokenizer.from_file(str(folder.model / TOKENIZER))
    if (folder.model / _CLASSES).exists():
        return json.loads((folder.model / _CLASSES).read_text())
    return None
