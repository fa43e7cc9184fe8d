_target_: coinbet.tasks.classification.Classification
