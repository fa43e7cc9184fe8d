# It warms up by itself and decays over trainer.max_steps: leave schedule=constant.
target: wager
knob: initial_wealth

initial_wealth: 1.0e-6
lr: 1.0
weight_decay: 0.0
