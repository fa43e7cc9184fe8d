"""Small images, such as CIFAR's: decoded once, then augmented a batch at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from coinbet.data.base import Batch, Description
from coinbet.data.cache import Entry, cached, digest_files
from coinbet.data.decoding import Encoded
from coinbet.data.draws import Selection
from coinbet.data.image_source import ImageSource
from coinbet.data.images import ImageData, describe, read_all
from coinbet.errors import require_count, require_switch


class Thumbnails(ImageData):
    """Training images move by up to `shift` pixels and, with `flip`, are mirrored half the time."""

    def __init__(self, shift: int = 0, flip: bool = False, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.shift = require_count("data.shift", shift, least=0)
        self.flip = require_switch("data.flip", flip)

    def prepare(self) -> Description:
        self.entry = decoded("thumbnails", self.find_source(), self.image_size, np.ndarray.tobytes)
        return describe(**self.entry.facts)

    def batch(self, selection: Selection) -> Batch:
        split, size = selection.split, self.image_size
        everything = self.entry.array(f"{split}-pixels", np.uint8).reshape(-1, size, size, 3)
        pixels = everything[selection.indices]
        if split == "train":
            pixels = self._augment(pixels, selection.uniform("augment", 3))
        return {
            "images": torch.from_numpy(pixels).permute(0, 3, 1, 2),
            "labels": torch.from_numpy(
                self.entry.array(f"{split}-labels", np.int64)[selection.indices]
            ),
        }

    def _augment(self, pixels: NDArray[np.uint8], draws: NDArray[np.float64]) -> NDArray[np.uint8]:
        if self.flip:
            mirrored = draws[:, 2] < 0.5
            pixels[mirrored] = pixels[mirrored, :, ::-1]
        margin = (self.shift, self.shift)
        padded = np.pad(pixels, [(0, 0), margin, margin, (0, 0)])
        crops = sliding_window_view(padded, pixels.shape[1:], axis=(1, 2, 3))  # type: ignore[call-overload]
        top, left = (draws[:, :2] * (2 * self.shift + 1)).astype(np.int64).T
        return crops[np.arange(len(pixels)), top, left, 0]


def decoded(
    kind: str, source: ImageSource, size: int, pack: Callable[[NDArray[np.uint8]], bytes]
) -> Entry:
    """For each split, `labels` and `pixels`: what `pack` keeps of each RGB central square."""

    def thumbnail(encoded: bytes) -> bytes:
        return pack(Encoded(encoded).central_square(size, size).numpy())

    def build(folder: Path) -> dict[str, Any]:
        class_names, splits = source.open()
        for split, images in splits.items():
            (folder / f"{split}-labels").write_bytes(images.labels.tobytes())
            with (folder / f"{split}-pixels").open("wb") as file:
                file.writelines(read_all(images, thumbnail, f"decoding {split}"))
        return {
            "class_names": class_names,
            "sizes": {split: len(images) for split, images in splits.items()},
            "fingerprint": digest_files(sorted(folder.iterdir())),
        }

    return cached(kind, [source.identity, size], build)
