target: recursive
knob: initial_wealth

initial_wealth: 1.0
lr: 1.0
inner: scinol # or ons
inner_wealth: null # null: the inner learner's own default
eta: null
average: false
weight_decay: 0.0
