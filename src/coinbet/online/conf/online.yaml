defaults:
  - _self_
  - study: regression
  - data: local
  - override hydra/help: online
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0 # the first of study.seeds

hydra:
  output_subdir: null # Hydra would write there before a used folder could refuse the study
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S_%f}
