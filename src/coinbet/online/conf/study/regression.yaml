# Untuned PiSTOL against AdaGrad and SGD at every rate, by progressive absolute loss.
name: regression
baselines: [adagrad, sgd, sgd_constant] # sgd's rate falls as 1 / sqrt(t)
rates: # wide enough for the best of every baseline on the tutorial's tables, raw or standardised
  least: 1e-14
  most: 1e7
  per_decade: 4
features: [raw, standardised]
shuffle: true # false: one pass in the file's order
seeds: 5 # how many shuffles
