# pip install mechanic-pytorch. It learns the peak of a schedule, such as schedule=warmup_cosine.
target: coinbet.optim.mechanic.mechanized_adamw
knob: s_init

s_init: 1.0e-8
s_decay: 0.01
weight_decay: 0.0
