# The grid is what the command line gives.
jobs_per_gpu: 1
skip_past_knob_limit: false
