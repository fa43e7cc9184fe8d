# Kingma and Ba's c64-c64-c128-1000. They say where the dropout is, but not its rates.
_target_: coinbet.models.convnet.ConvNet
image_size: ${data.image_size}
channels: [64, 64, 128]
hidden: 1000
input_dropout: 0.1
hidden_dropout: 0.5
