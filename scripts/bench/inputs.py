"""The data that the benchmarks train on: the user's, or made up to the same shape."""

import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

_PHOTOS = 1200


@dataclass(frozen=True)
class Inputs:
    ptb: Path
    lm1b: Path
    wikipedia: Path
    photos: Path
    """Class folders."""

    def path_for(self, experiment: str) -> Path:
        names = {
            "ptb": self.ptb,
            "lm1b": self.lm1b,
            "bert": self.wikipedia,
            "imagenet": self.photos,
            "cifar10": self.photos,
        }
        return next(path for name, path in names.items() if name in experiment)


def gather(data: Path | None, scratch: Path) -> Inputs:
    """`data` holds `ptb`, `lm1b`, `wikipedia` and `imagenet-jpegs`, a flat folder of photos."""
    if data:
        data = data.resolve()
        photos = _class_folders(sorted((data / "imagenet-jpegs").iterdir()), scratch)
        return Inputs(data / "ptb", data / "lm1b", data / "wikipedia", photos)
    text = _made_up_text(scratch / "text.txt")
    return Inputs(text, text, text, _class_folders(_made_up_photos(scratch), scratch))


def _class_folders(photos: list[Path], scratch: Path) -> Path:
    root = scratch / "photos"
    for number, photo in zip(range(_PHOTOS), itertools.cycle(photos)):
        copy = root / "train" / f"class{number % 10}" / f"{number}.jpg"
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo, copy)
    return root


def _made_up_text(file: Path) -> Path:
    """Two million words with Zipf's frequencies, in documents of twenty lines."""
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(random.choice(letters, 3 + n % 5)) for n in range(50_000)])
    odds = 1 / np.arange(1, len(words) + 1)
    documents = random.choice(words, (5000, 20, 20), p=odds / odds.sum())
    file.write_text("\n\n".join("\n".join(map(" ".join, lines)) for lines in documents))
    return file


def _made_up_photos(scratch: Path) -> list[Path]:
    """Blurred noise at ImageNet's commonest size."""
    random = np.random.default_rng(0)
    files = [scratch / f"{number}.jpg" for number in range(20)]
    for file in files:
        noise = Image.fromarray(random.integers(256, size=(90, 120, 3), dtype=np.uint8))
        noise.resize((500, 375)).save(file, quality=92)
    return files
