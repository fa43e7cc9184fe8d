"""The convolutional network of Kingma and Ba, ICLR 2015, section 6.3."""

import math

from torch import nn

from coinbet.errors import UserError, require_count
from coinbet.models.layers import Dropout


class ConvNet(nn.Sequential):
    """For each of `channels`, a 5 × 5 convolution and 3 × 3 max pooling; then one hidden layer."""

    def __init__(
        self,
        num_classes: int,
        image_size: int,
        channels: list[int],
        hidden: int,
        input_dropout: float = 0,
        hidden_dropout: float = 0,
    ) -> None:
        if not isinstance(channels, list):
            raise UserError(f"model.channels must be a list, as in [64,64,128], not {channels!r}")
        require_count("model.hidden", hidden)
        layers: list[nn.Module] = [Dropout(input_dropout)]
        width, side = 3, image_size
        for wider in channels:
            convolution = nn.Conv2d(width, require_count("model.channels", wider), 5, padding=2)
            # ReLU commutes with max pooling, and has a quarter of the work after it.
            layers += [convolution, nn.MaxPool2d(3, stride=2, padding=1), nn.ReLU()]
            width, side = wider, math.ceil(side / 2)
        super().__init__(
            *layers,
            nn.Flatten(),
            nn.Linear(width * side * side, hidden),
            nn.ReLU(),
            Dropout(hidden_dropout),
            nn.Linear(hidden, num_classes),
        )
