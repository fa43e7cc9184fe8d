defaults:
  - ptb

seq_len: 32
