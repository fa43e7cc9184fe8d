"""Small images, such as MNIST's, as flat vectors of grey levels."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from coinbet.data.base import Batch, Description
from coinbet.data.draws import Selection
from coinbet.data.features import describe_features
from coinbet.data.images import ImageData
from coinbet.data.thumbnails import decoded


class GreyPixels(ImageData):
    """Batches of `labels` and `features`: an image's rows, from 0 for black to 1 for white."""

    def prepare(self) -> Description:
        self.entry = decoded("grey", self.find_source(), self.image_size, _grey)
        return describe_features(self.entry, self.image_size**2)

    def batch(self, selection: Selection) -> Batch:
        split, rows = selection.split, selection.indices
        pixels = self.entry.array(f"{split}-pixels", np.uint8).reshape(-1, self.image_size**2)
        labels = self.entry.array(f"{split}-labels", np.int64)
        return {
            "features": torch.from_numpy(pixels[rows]),
            "labels": torch.from_numpy(labels[rows]),
        }

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return {**batch, "features": batch["features"] / 255}


def _grey(pixels: NDArray[np.uint8]) -> bytes:
    return Image.fromarray(pixels).convert("L").tobytes()
