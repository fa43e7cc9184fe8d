defaults:
  - common/source@_here_

_target_: coinbet.data.bags_of_words.BagsOfWords
path: stanfordnlp/imdb
column: null # null: text or sentence
label_column: null # null: label
tokenizer: terms # or any other that text takes
vocab_size: 10000
lowercase: true
dropout: 0.5 # of a text's words, in training
