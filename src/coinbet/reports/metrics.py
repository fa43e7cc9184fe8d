"""What a metric's name says about it."""

from collections.abc import Sequence

from coinbet.errors import UserError

WORDS = {
    "val": "validation",
    "train": "training",
    "top1": "top-1 accuracy",
    "top5": "top-5 accuracy",
    "mlm": "masked-word",
    "nsp": "next-sentence",
    "lr": "learning rate",
}


def resolve(name: str, known: Sequence[str]) -> str:
    """The column that the user means: `top-1` and `perplexity` are the validation split's."""
    for candidate in (name, f"val_{name}", f"val_{name.replace('-', '')}"):
        if candidate in known:
            return candidate
    raise UserError(f"No run has the metric {name}. Choose from: {', '.join(known)}")


def label(metric: str) -> str:
    return " ".join(WORDS.get(word, word) for word in metric.split("_"))


def higher_is_better(metric: str) -> bool:
    return any(word in metric for word in ("top1", "top5", "accuracy"))


def can_blow_up(metric: str) -> bool:
    return any(word in metric for word in ("loss", "perplexity"))


def logged_counterpart(metric: str) -> str:
    """The metric to follow during training, for one that exists only at the end."""
    return metric.removeprefix("lowest_").replace("test_", "val_", 1)
