"""Full-size photographs, decoded as they are needed, with the standard ImageNet augmentation."""

import math
from functools import partial
from typing import Any

import torch
import xxhash

from coinbet.data.base import Batch, Description
from coinbet.data.cache import cached
from coinbet.data.decoding import Box, Encoded
from coinbet.data.draws import Selection
from coinbet.data.images import ImageData, describe, read_all

_LEAST_AREA = 0.08
_MOST_ASPECT = 4 / 3
_CROP_ATTEMPTS = 10
_CENTRAL_SHARE = 224 / 256


class Photos(ImageData):
    """Training takes a random resized crop and a flip; evaluation takes the centre."""

    def prepare(self) -> Description:
        source = self.find_source()
        class_names, self.splits = source.open()
        checked = cached("photos", source.identity, lambda _: self._check_all())
        sizes = {split: len(images) for split, images in self.splits.items()}
        return describe(class_names, sizes, checked.facts["fingerprint"])

    def batch(self, selection: Selection) -> Batch:
        images, size = self.splits[selection.split], self.image_size
        pixels = torch.empty(len(selection), size, size, 3, dtype=torch.uint8)
        draws = selection.uniform("view", 3 + 2 * _CROP_ATTEMPTS).tolist()
        for row, index in enumerate(selection.indices):
            view = partial(self._random_view, draws=draws[row])
            pixels[row] = images.apply(index, view if selection.split == "train" else self._centre)
        labels = torch.from_numpy(images.labels[selection.indices])
        return {"images": pixels.permute(0, 3, 1, 2), "labels": labels}

    def _random_view(self, encoded: bytes, draws: list[float]) -> torch.Tensor:
        image, (coin, *box_draws) = Encoded(encoded), draws
        view = image.resized_crop(_random_box(image, box_draws), self.image_size)
        return view.flip(1) if coin < 0.5 else view

    def _centre(self, encoded: bytes) -> torch.Tensor:
        size = self.image_size
        return Encoded(encoded).central_square(size, round(size / _CENTRAL_SHARE))

    def _check_all(self) -> dict[str, Any]:
        """Find a corrupt image now, not hours into training."""

        def check(encoded: bytes) -> bytes:
            Encoded(encoded).check()
            return xxhash.xxh3_64_digest(encoded)

        fingerprint = xxhash.xxh3_64()
        for split, images in self.splits.items():
            fingerprint.update(images.labels.tobytes())
            for image_digest in read_all(images, check, f"checking {split}"):
                fingerprint.update(image_digest)
        return {"fingerprint": fingerprint.hexdigest()}


def _random_box(image: Encoded, draws: list[float]) -> Box:
    """Distributed as in torchvision's `RandomResizedCrop`, but from draws that are handed in."""
    down, across, *attempts = draws
    for size, shape in zip(attempts[::2], attempts[1::2], strict=True):
        area = image.width * image.height * (_LEAST_AREA + (1 - _LEAST_AREA) * size)
        aspect = _MOST_ASPECT ** (2 * shape - 1)
        width, height = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < width <= image.width and 0 < height <= image.height:
            break
    else:  # a very long image: its middle
        width = min(image.width, round(image.height * _MOST_ASPECT))
        height = min(image.height, round(image.width * _MOST_ASPECT))
        down = across = 0.5
    top, left = down * (image.height - height + 1), across * (image.width - width + 1)
    return int(top), int(left), height, width
