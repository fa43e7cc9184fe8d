# Recursive against diagonal AdaGrad on ill-conditioned data: the Recursive paper's set-up.
name: preconditioning
bettors: [recursive] # and cocob
eta: 1.0 # Recursive's
rates: # AdaGrad's
  least: 1e-4
  most: 100
  per_decade: 4
reference_rate: 0.01 # AdaGrad's in the paper's script
points: 1000
dimension: 100
condition: 750 # of the features' covariance
distance: 10 # from the start to the optimum
passes: 200
seeds: 3
