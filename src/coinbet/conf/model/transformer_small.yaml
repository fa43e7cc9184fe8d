_target_: coinbet.models.transformer.TransformerLM
layers: 2
width: 96
heads: 3
dropout: 0.0 # a small run sees its data about once
