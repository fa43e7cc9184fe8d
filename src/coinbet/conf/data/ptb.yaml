defaults:
  - common/text@_here_

_target_: coinbet.data.token_windows.TokenWindows
path: ptb-text-only/ptb_text_only
revision: refs/convert/parquet
seq_len: 128
tokenizer: words
vocab_size: 10000
