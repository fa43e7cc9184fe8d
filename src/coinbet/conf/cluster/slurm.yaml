# @package _global_
# One SLURM job array, through submitit. Its other keys are under hydra.launcher.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    name: coinbet
    nodes: ${trainer.num_nodes}
    tasks_per_node: ${trainer.devices}
    gres: gpu:${trainer.devices}
    cpus_per_task: 8
    timeout_min: 1440
    max_num_timeout: 100 # a job that runs out of time is requeued, and resumes
