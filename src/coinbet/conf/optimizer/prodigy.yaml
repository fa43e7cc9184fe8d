# pip install prodigyopt. Its authors advise schedule=warmup_cosine schedule.warmup=0, or none.
target: prodigyopt.Prodigy
knob: d0

d0: 1.0e-6
lr: 1.0
d_coef: 1.0
safeguard_warmup: false # true under a schedule that warms up
weight_decay: 0.0
