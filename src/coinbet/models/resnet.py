"""The ResNet for small images of He et al., CVPR 2016, section 4.2, from torchvision's blocks."""

from torch import nn
from torchvision.models.resnet import BasicBlock, conv1x1, conv3x3

from coinbet.errors import require_count


class SmallResNet(nn.Sequential):
    """Three stages of `blocks` blocks, so 6 * blocks + 2 layers; shortcuts project."""

    def __init__(self, num_classes: int, blocks: int = 1, width: int = 16) -> None:
        require_count("model.blocks", blocks)
        require_count("model.width", width)
        layers = [conv3x3(3, width), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        for stage in range(3):
            if stage:
                shortcut = nn.Sequential(conv1x1(width, 2 * width, 2), nn.BatchNorm2d(2 * width))
                layers.append(BasicBlock(width, 2 * width, stride=2, downsample=shortcut))
                width *= 2
            layers += [BasicBlock(width, width) for _ in range(blocks - bool(stage))]
        super().__init__(
            *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, num_classes)
        )
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
