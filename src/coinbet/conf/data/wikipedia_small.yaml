defaults:
  - wikipedia

seq_len: 16 # with longer ones, or more subwords, attention finds no neighbours in a short run
tokenizer: subwords
vocab_size: 1024
lowercase: true
max_holdout: 100
max_records:
  train: 10000
