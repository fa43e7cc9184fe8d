_target_: coinbet.models.logistic.LogisticRegression
