defaults:
  - _self_
  - optimizer: recursive
  - schedule: constant
  - task: image_classification
  - model: resnet8
  - data: digits
  - trainer: default
  - logger: local
  - experiment: digits
  - sweep: grid
  - cluster: local
  - override hydra/help: coinbet
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
  - override hydra/sweeper: coinbet

seed: 0
scale: 1 # multiplies the optimizer's knob
average_weights: false # score and keep a running average of the weights
compile: auto # auto: where the run is long enough to repay it
cuda_graph: false # true: on one GPU, replay each pass as a CUDA graph
init_from: null # a finished run's folder, to start from its weights

checkpoint:
  every_n_steps: 500
  keep: auto # after the run has ended; auto: for a single run, but not in a sweep

hydra:
  output_subdir: null # Hydra would write there before a used folder could refuse the run
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: ${job_name:}
