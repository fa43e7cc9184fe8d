defaults:
  - lm1b

seq_len: 32
vocab_size: 4096
max_holdout: 3000
max_records:
  train: 310000 # a hundredth of the benchmark
  test: 6100
