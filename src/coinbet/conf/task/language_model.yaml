_target_: coinbet.tasks.language_model.LanguageModel
