# pip install schedulefree. Its authors advise a warm-up, no schedule, and tuning lr.
target: schedulefree.AdamWScheduleFree
knob: lr

lr: 2.5e-3
warmup_steps: 150 # 5% of a small experiment
weight_decay: 0.0
