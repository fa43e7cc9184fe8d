"""What the data modules that give flat `features` and `labels` share."""

from tokenizers import Tokenizer

from coinbet.data.base import Description
from coinbet.data.cache import Entry


def describe_features(entry: Entry, count: int, tokenizer: Tokenizer | None = None) -> Description:
    """The model is told the class names, since a text model's vocabulary is its tokenizer."""
    facts = entry.facts
    arguments = {"num_features": count, "class_names": facts["class_names"]}
    vocabulary = tokenizer or facts["class_names"]
    return Description(facts["sizes"], facts["fingerprint"], arguments, vocabulary)
