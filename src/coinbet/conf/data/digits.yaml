defaults:
  - common/batching@_here_

_target_: coinbet.data.digits.Digits
