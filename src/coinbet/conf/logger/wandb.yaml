name: wandb
project: coinbet
entity: null # null: W&B's own setting
mode: null # online or offline
