batch_size: ??? # global; the experiment sets it
device_batch_size: null # at most this many examples in one pass; more are accumulated
num_workers: 0
