_target_: hydra_plugins.coinbet_sweeper.CoinbetSweeper
max_batch_size: null
params: {}
