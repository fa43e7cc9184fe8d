"""scikit-learn's bundled digits (Alpaydin and Kaynak, 1998): 1,797 images of 8 × 8 pixels."""

import numpy as np
import torch

from coinbet.data.base import Batch, DataModule, Description
from coinbet.data.cache import digest
from coinbet.data.draws import Selection, shuffled
from coinbet.data.images import describe, normalise

_VALIDATION_IMAGES = 360


class Digits(DataModule):
    def prepare(self) -> Description:
        from sklearn.datasets import load_digits

        digits = load_digits()
        grey = torch.from_numpy(digits.images * 255 / 16).to(torch.uint8)
        self.images = normalise(grey[:, None].repeat(1, 3, 1, 1))
        self.labels = torch.from_numpy(digits.target).long()
        order = shuffled(np.arange(len(grey)), len(grey), key=0)
        self.rows = {"train": order[_VALIDATION_IMAGES:], "validation": order[:_VALIDATION_IMAGES]}
        sizes = {split: len(rows) for split, rows in self.rows.items()}
        return describe([str(name) for name in digits.target_names], sizes, digest(grey.tolist()))

    def batch(self, selection: Selection) -> Batch:
        rows = self.rows[selection.split][selection.indices]
        return {"images": self.images[rows], "labels": self.labels[rows]}
