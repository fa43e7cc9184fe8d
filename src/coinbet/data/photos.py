"""Full-size photographs, decoded as they are needed, with the standard ImageNet augmentation."""

from functools import partial
from typing import Any

import torch
import xxhash
from torchvision.transforms import RandomResizedCrop

from coinbet.data.base import Batch, Description
from coinbet.data.cache import cached
from coinbet.data.decoding import Encoded
from coinbet.data.draws import Selection
from coinbet.data.images import ImageData, describe, read_all

_CROP_AREA = [0.08, 1.0]
_CROP_ASPECT = [3 / 4, 4 / 3]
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
        for row, (index, key) in enumerate(zip(selection.indices, selection.keys, strict=True)):
            view = partial(self._random_view, seed=int(key))
            pixels[row] = images.apply(index, view if selection.split == "train" else self._centre)
        labels = torch.from_numpy(images.labels[selection.indices])
        return {"images": pixels.permute(0, 3, 1, 2), "labels": labels}

    def _random_view(self, encoded: bytes, seed: int) -> torch.Tensor:
        image = Encoded(encoded)
        outline = torch.empty(0, image.height, image.width)  # only its shape is read
        with torch.random.fork_rng(devices=[]):  # torchvision draws from the global generator
            torch.default_generator.manual_seed(seed)
            box = RandomResizedCrop.get_params(outline, _CROP_AREA, _CROP_ASPECT)
            mirrored = bool(torch.rand(()) < 0.5)
        view = image.resized_crop(box, self.image_size)
        return view.flip(1) if mirrored else view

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
