_target_: coinbet.tasks.schedules.Schedule
