defaults:
  - wikipedia

seq_len: 32
tokenizer: subwords
vocab_size: 2048
lowercase: true
max_holdout: 300
max_records:
  train: 10000
