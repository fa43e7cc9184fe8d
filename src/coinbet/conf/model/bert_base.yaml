# Devlin et al.'s BERT-base. The keys are those of transformers.BertConfig.
_target_: coinbet.models.bert.bert
num_hidden_layers: 12
hidden_size: 768
num_attention_heads: 12
intermediate_size: 3072
max_position_embeddings: 512
hidden_dropout_prob: 0.1
attention_probs_dropout_prob: 0.1
