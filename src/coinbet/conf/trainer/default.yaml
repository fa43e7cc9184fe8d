# Lightning's names; add others with a plus, as in +trainer.sync_batchnorm=true.
max_steps: ???
accelerator: auto
devices: 1
num_nodes: 1
precision: auto # bf16-mixed where the hardware has it, else 32-true
gradient_clip_val: null
benchmark: true # shapes never change, so cuDNN may pick its kernels by timing them

# These count optimizer steps and global batches, however a batch is split.
val_check_interval: 250
log_every_n_steps: 10
limit_val_batches: null
limit_test_batches: null # 0 skips the test split
enable_progress_bar: true
