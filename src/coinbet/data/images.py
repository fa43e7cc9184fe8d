"""What the image data modules share: their arguments, a first pass, and normalising."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import torch

from coinbet.data.base import Batch, DataModule, Description
from coinbet.data.image_source import Images, ImageSource
from coinbet.data.location import locate
from coinbet.errors import require_count
from coinbet.progress import progress_bar

MEAN = (0.485, 0.456, 0.406)  # ImageNet's, by channel
STD = (0.229, 0.224, 0.225)
_IMAGES_AT_ONCE = 1024

T = TypeVar("T")


def normalise(pixels: torch.Tensor) -> torch.Tensor:
    """The model's input for uint8 pixels of shape ... × 3 × height × width."""
    mean, std = (255 * torch.tensor([MEAN, STD])[..., None, None]).to(
        pixels.device, non_blocking=True
    )
    return pixels.float().sub_(mean).div_(std)


class ImageData(DataModule):
    """Batches of `images` and `labels`. Pixels stay bytes until they are on the device."""

    def __init__(
        self,
        path: str,
        image_size: int,
        name: str | None = None,
        revision: str | None = None,
        image_column: str | None = None,
        label_column: str | None = None,
        max_holdout: int = 10_000,
        **batching: Any,
    ) -> None:
        super().__init__(**batching)
        self.image_size = require_count("data.image_size", image_size)
        require_count("data.max_holdout", max_holdout)
        location = locate(path, name, revision)
        self.find_source = partial(ImageSource, location, image_column, label_column, max_holdout)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return {**batch, "images": normalise(batch["images"])}


def describe(class_names: list[str], sizes: dict[str, int], fingerprint: str) -> Description:
    return Description(sizes, fingerprint, {"num_classes": len(class_names)}, class_names)


def read_all(images: Images, decode: Callable[[bytes], T], label: str) -> Iterator[T]:
    """Decode a whole split in order, on all cores. A corrupt image raises `UserError`."""
    everything = range(len(images))
    with (
        ThreadPoolExecutor() as pool,
        progress_bar(desc=label, total=len(images), leave=False) as bar,
    ):
        for start in everything[::_IMAGES_AT_ONCE]:
            indices = everything[start : start + _IMAGES_AT_ONCE]
            yield from pool.map(partial(images.apply, decode=decode), indices)
            bar.update(len(indices))
