defaults:
  - source

column: null # null: text or sentence
seq_len: ???
tokenizer: subwords # words, subwords, a tokenizer.json or its folder, or a model's hub id
vocab_size: null # of a learned vocabulary
lowercase: false
max_records: # read only the first so many records of a split
  train: null
  validation: null
  test: null
