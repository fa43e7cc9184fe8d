"""What a researcher would write instead: the libraries' own models, losses and loaders.

The text baselines are handed the tokens and sentence pairs that coinbet prepared, so that all
train on the same data and none is charged for tokenising.
"""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets, models, transforms

from coinbet.data.draws import Selection, mix
from coinbet.data.images import MEAN, STD

_MOST_PAIRS = 20_000


class Stock(LightningModule):
    """`careful` adds `torch.compile`, fused Adam and channels_last."""

    def __init__(self, model: nn.Module, careful: bool) -> None:
        super().__init__()
        self.model, self.careful = model, careful
        if careful:
            model.to(memory_format=torch.channels_last).compile()  # type: ignore[call-overload]

    def training_step(self, batch: Any) -> Tensor:
        if not isinstance(batch, list):
            return self.model(**batch).loss
        images, labels = batch
        if self.careful:
            images = images.contiguous(memory_format=torch.channels_last)
        return functional.cross_entropy(self.model(images), labels)

    def validation_step(self, batch: Any) -> None:
        self.log("val_loss", self.training_step(batch), batch_size=1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), fused=self.careful or None)


def model_for(config: Any, data: Any) -> nn.Module:
    arguments, sizes = data.description.model_arguments, dict(config["model"])
    kind = sizes.pop("_target_")
    if kind.endswith("resnet50"):
        return models.resnet50(**arguments)
    from transformers import BertConfig, BertForPreTraining, GPT2Config, GPT2LMHeadModel

    if kind.endswith("bert"):
        return BertForPreTraining(BertConfig(vocab_size=arguments["vocab_size"], **sizes))
    settings: dict[str, Any] = {
        "vocab_size": arguments["vocab_size"],
        "n_positions": arguments["seq_len"],
        "n_embd": sizes["width"],
        "n_layer": sizes["layers"],
        "n_head": sizes["heads"],
        "activation_function": "gelu",  # ours; GPT-2's default is slower
        "use_cache": False,
        **dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], sizes["dropout"]),
    }
    return GPT2LMHeadModel(GPT2Config(**settings))


def loader_for(config: Any, data: Any, split: str) -> DataLoader[Any]:
    kind, collate = type(data).__name__, None
    examples: Any
    if kind == "Photos":
        examples = image_folder(f"{config['data']['path']}/train", data.image_size)
    elif kind == "TokenWindows":
        stream = torch.from_numpy(data.tokens(split).astype(np.int64))
        examples = _Windows(stream.unfold(0, data.seq_len, data.seq_len))
    else:
        examples, collate = _pairs(data, split)
    # One long epoch: on a small copy of the data, starting workers anew would count against stock.
    length = config["trainer"]["max_steps"] * data.layout.pass_size
    return DataLoader(
        examples,
        data.layout.pass_size,
        sampler=RandomSampler(examples, num_samples=length) if split == "train" else None,
        num_workers=data.num_workers,
        collate_fn=collate,
        pin_memory=config["trainer"]["accelerator"] == "cuda",
    )


def image_folder(folder: str, size: int) -> datasets.ImageFolder:
    steps = [
        transforms.RandomResizedCrop(size),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]
    return datasets.ImageFolder(folder, transforms.Compose(steps))


class _Windows(torch.utils.data.Dataset[dict[str, Tensor]]):
    def __init__(self, windows: Tensor) -> None:
        self.windows = windows

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return {"input_ids": self.windows[index], "labels": self.windows[index]}


def _pairs(data: Any, split: str) -> tuple[list[dict[str, Any]], Any]:
    from transformers import DataCollatorForLanguageModeling, PreTrainedTokenizerFast

    indices = np.arange(min(data.description.sizes[split], _MOST_PAIRS))
    batch = data.batch(Selection(split, indices, mix(indices)))
    labels, positions = batch["masked_labels"], batch["masked_positions"]
    unmasked = torch.where(labels >= 0, labels, batch["input_ids"].gather(1, positions))
    columns = {
        "input_ids": batch["input_ids"].scatter(1, positions, unmasked),
        "token_type_ids": batch["token_type_ids"],
        "attention_mask": batch["attention_mask"].long(),
        "next_sentence_label": batch["next_sentence_label"],
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    marks = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "cls", "sep", "mask")}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=data.description.vocabulary, **marks)
    examples = [dict(zip(columns, row, strict=True)) for row in rows]
    return examples, DataCollatorForLanguageModeling(tokenizer)
