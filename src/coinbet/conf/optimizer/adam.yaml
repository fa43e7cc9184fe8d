target: adam
knob: lr

lr: 1.0e-3
betas: [0.9, 0.999]
eps: 1.0e-8
weight_decay: 0.0
