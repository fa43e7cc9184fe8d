"""Image bytes to RGB pixels, whatever the format, colour space or file name."""

import io
import math

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch.nn.functional import interpolate
from torchvision.transforms.v2 import functional as transforms

_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap width and height

Box = tuple[int, int, int, int]
"""Top, left, height and width, in pixels of the upright image."""


class Encoded:
    """An image of which only the header has been read. Views are uint8, height × width × 3."""

    def __init__(self, content: bytes) -> None:
        try:
            self._image: Image.Image = Image.open(io.BytesIO(content))
        except UnidentifiedImageError:
            raise ValueError("it is not an image") from None
        self.width, self.height = self._image.size
        if self._image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS:
            self.width, self.height = self.height, self.width

    def resized_crop(self, box: Box, size: int) -> torch.Tensor:
        top, left, height, width = box
        image = self._decode(shrink=min(height, width) / size)
        zoom = image.width / self.width
        edges = (zoom * left, zoom * top, zoom * (left + width), zoom * (top + height))
        pixels = _pixels(image.crop(edges))
        view = interpolate(pixels, (size, size), mode="bilinear", antialias=True)
        return view[0].permute(1, 2, 0)

    def central_square(self, size: int, shorter_side: int) -> torch.Tensor:
        """Decodes in full, so that evaluation sees what it does in other people's code."""
        pixels = transforms.resize(_pixels(self._decode(shrink=1)), [shorter_side])[0]
        return transforms.center_crop(pixels, [size, size]).permute(1, 2, 0)

    def check(self) -> None:
        self._decode(shrink=8)

    def _decode(self, shrink: float) -> Image.Image:
        """A JPEG comes out smaller by a power of two up to `shrink`, which is quicker."""
        image = self._image
        if shrink >= 2:
            image.draft(None, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
        ImageOps.exif_transpose(image, in_place=True)
        image.load()
        return image


def _pixels(image: Image.Image) -> torch.Tensor:
    """A batch of one, channels last: the layout that PyTorch resizes with vector code."""
    if image.mode.startswith("I"):  # 16 bits: convert() would clip these at 255, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode != "RGB":
        image = image.convert("RGB")
    return torch.from_numpy(np.array(image))[None].permute(0, 3, 1, 2)
