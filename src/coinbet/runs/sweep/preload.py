"""What every job of a sweep would import. None of it starts a thread or touches a GPU."""

import torch._dynamo  # noqa: F401  any optimizer's constructor imports it

import coinbet.data.photos
import coinbet.runs.sweep.worker
import coinbet.runs.training  # noqa: F401
