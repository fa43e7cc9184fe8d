defaults:
  - batching

path: ??? # a local file or folder, or a hub id
name: null # the hub set's configuration
revision: null
max_holdout: 10000 # with no validation split, 5% of the training records are held out, up to this
