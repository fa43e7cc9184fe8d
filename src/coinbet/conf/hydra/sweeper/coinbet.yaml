_target_: hydra_plugins.coinbet_sweeper.CoinbetSweeper
max_batch_size: null
params: {}
jobs: null # a file with the overrides of one job on each line, for a sweep that is no grid
