target: adagrad
knob: lr

lr: 1.0e-2
eps: 1.0e-10
initial_accumulator_value: 0.0
weight_decay: 0.0
