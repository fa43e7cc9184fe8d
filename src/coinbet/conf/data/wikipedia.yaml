defaults:
  - common/text@_here_

_target_: coinbet.data.sentence_pairs.SentencePairs
path: wikimedia/wikipedia
name: 20231101.en
seq_len: 128
tokenizer: google-bert/bert-base-uncased
max_holdout: 2000
