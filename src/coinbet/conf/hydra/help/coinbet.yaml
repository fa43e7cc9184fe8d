defaults:
  - default

app_name: coinbet
template: |
  Train a model with a coin-betting optimizer or with a baseline.

    python train.py [KEY=VALUE ...]          one run; with no keys, a small ResNet on digits
    python train.py -m KEY=A,B KEY=C,D ...   a sweep over every combination

  Installed, the command is coinbet-train.

  Choices (GROUP=NAME); the small experiments take minutes on a laptop:

  $APP_CONFIG_GROUPS
  Keys that you will want:

    scale=10                 multiply the optimizer's knob: lr, initial_wealth or 1/alpha
    optimizer.lr=0.01        any argument of the optimizer's constructor
    data.path=PATH           a local file or folder, or a Hugging Face hub id
    data.batch_size=256      the global batch; data.device_batch_size limits one pass
    trainer.max_steps=1000   also trainer.devices, trainer.precision, ...
    seed=1                   the same seed gives the same result on a CPU
    compile=false            auto compiles where the run is long enough to repay it
    init_from=FOLDER         start from a finished run's weights
    logger=wandb             also log to Weights & Biases; otherwise nothing is sent
    hydra.run.dir=FOLDER     resume there if unfinished; for a sweep, hydra.sweep.dir

  --cfg job prints every key with its value. --config-dir DIR adds choices of your own.
