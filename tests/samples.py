"""Small made-up data with enough structure to learn."""

import random

import numpy as np
import pandas as pd
from PIL import Image
from torch import nn

TOPICS = {
    "sea": ["wave", "ship", "salt", "harbour", "tide", "sail"],
    "farm": ["plough", "barn", "wheat", "goat", "fence", "seed"],
    "town": ["street", "tram", "market", "tower", "bridge", "café"],
}
COLOURS = {"blue": (30, 40, 220), "green": (30, 200, 60), "red": (220, 40, 30)}


def documents(count=60, seed=0):
    """Lists of sentences. Each document keeps to one topic."""
    draw = random.Random(seed)
    found = []
    for _ in range(count):
        words = TOPICS[draw.choice(list(TOPICS))]
        lengths = [draw.randint(2, 7) for _ in range(draw.randint(2, 8))]
        found.append([f"The {' '.join(draw.choices(words, k=length))}." for length in lengths])
    return found


def lines(count=60, seed=0):
    return [sentence for document in documents(count, seed) for sentence in document]


def reviews(count=60, seed=0):
    """A table of texts, each labelled with its topic, and sorted by label."""
    topic_of = {word: topic for topic, words in TOPICS.items() for word in words}
    texts = [" ".join(document) for document in documents(count, seed)]
    table = pd.DataFrame({"text": texts, "label": [topic_of[text.split()[1]] for text in texts]})
    return table.sort_values("label", kind="stable", ignore_index=True)


def write_documents(file, found):
    file.write_text("\n\n".join("\n".join(document) for document in found) + "\n")
    return file


def picture(colour, size=(20, 16), seed=0):
    noise = np.random.default_rng(seed).integers(-25, 25, (size[1], size[0], 3))
    return Image.fromarray((np.array(COLOURS[colour]) + noise).astype(np.uint8))


def write_class_folders(root, each=8, size=(20, 16)):
    for colour in COLOURS:
        (root / colour).mkdir(parents=True)
        for number in range(each):
            picture(colour, size, number).save(root / colour / f"{number}.png")
    return root


class Bigram(nn.Module):
    """The least that the language-model task takes."""

    def __init__(self, vocab_size, width, **_):
        super().__init__()
        self.features, self.head = nn.Embedding(vocab_size, width), nn.Linear(width, vocab_size)


def tiny_experiments(folder):
    text = write_documents(folder / "text.txt", documents(200))
    write_class_folders(folder / "images" / "train")
    write_class_folders(folder / "images" / "val", each=5)
    reviews(200).to_parquet(folder / "reviews.parquet")
    common = ["trainer.max_steps=20", "data.batch_size=8", "trainer.precision=32-true"]
    return {
        "image": [
            "experiment=resnet_cifar10_small",
            f"data.path={folder / 'images'}",
            "data.image_size=8",
            "model.width=4",
            *common,
        ],
        "language": [
            "experiment=transformer_ptb_small",
            f"data.path={text}",
            "data.seq_len=16",
            "model.width=24",
            "model.dropout=0.1",
            *common,
        ],
        "bert": [
            "experiment=bert_small",
            f"data.path={text}",
            "data.vocab_size=320",
            "model.hidden_size=16",
            "model.intermediate_size=32",
            "model.hidden_dropout_prob=0.1",
            *common,
        ],
        "convnet": [
            "experiment=convnet_cifar10",
            f"data.path={folder / 'images'}",
            "data.image_size=9",
            "model.channels=[4,4,8]",
            "model.hidden=16",
            *common,
        ],
        "pixels": [
            "experiment=logistic_mnist",
            f"data.path={folder / 'images'}",
            "data.image_size=4",
            *common,
        ],
        "words": ["experiment=logistic_imdb", f"data.path={folder / 'reviews.parquet'}", *common],
    }
