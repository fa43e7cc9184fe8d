_target_: coinbet.models.resnet.SmallResNet
blocks: 1
width: 16
