# Run it with schedule=warmup_linear or warmup_cosine.
target: muon
knob: lr

lr: 1.0e-2
momentum: 0.9 # in short runs it beat the usual 0.95
adam_ratio: 1.0 # the rate of embeddings, output layers and vectors, as a multiple of lr
betas: [0.9, 0.99]
eps: 1.0e-8
weight_decay: 0.0
