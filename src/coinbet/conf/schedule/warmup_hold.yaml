_target_: coinbet.tasks.schedules.Schedule
warmup: 0.05 # share of the run
decay: late
