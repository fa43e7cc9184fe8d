"""Image bytes to RGB pixels, whatever the format, colour space or file name."""

import io

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError
from torchvision.transforms.v2 import functional as transforms


def decode(encoded: bytes, at_least: int | None = None) -> torch.Tensor:
    """Upright uint8 pixels, 3 × height × width.

    With `at_least`, a JPEG may come out smaller, down to that many pixels a side, which is quicker.
    """
    try:
        image: Image.Image = Image.open(io.BytesIO(encoded))
    except UnidentifiedImageError:
        raise ValueError("it is not an image") from None
    if at_least:
        image.draft("RGB", (at_least, at_least))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):  # convert() would clip these at 255, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode != "RGB":
        image = image.convert("RGB")
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def central_square(pixels: torch.Tensor, size: int, shorter_side: int) -> torch.Tensor:
    return transforms.center_crop(transforms.resize(pixels, [shorter_side]), [size, size])
