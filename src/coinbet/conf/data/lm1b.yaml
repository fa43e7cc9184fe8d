defaults:
  - common/text@_here_

_target_: coinbet.data.token_windows.TokenWindows
path: dvruette/lm1b
seq_len: 256
vocab_size: 32000
