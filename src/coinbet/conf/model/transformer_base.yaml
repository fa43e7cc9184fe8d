# The size of Vaswani et al.'s base model.
_target_: coinbet.models.transformer.TransformerLM
layers: 6
width: 512
heads: 8
dropout: 0.1
