# The size of Turc et al.'s BERT-Tiny, with four heads for its two.
_target_: coinbet.models.bert.bert
num_hidden_layers: 2
hidden_size: 128
num_attention_heads: 4
intermediate_size: 512
max_position_embeddings: 512
hidden_dropout_prob: 0.0 # a small run sees its data about once
attention_probs_dropout_prob: 0.0
