_target_: coinbet.tasks.bert_pretraining.BertPretraining
