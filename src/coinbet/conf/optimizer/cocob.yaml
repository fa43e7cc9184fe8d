target: cocob
knob: 1/alpha
knob_limit: 0.5 # alpha has no effect below 2

alpha: 100.0
lr: 1.0
weight_decay: 0.0
