"""A loss and its gradients, recorded once as a CUDA graph and then replayed.

A fast card can run a pass's kernels sooner than Python launches them. A replay is one launch. It
repeats the kernels and not the Python around them, so it suits only a loss that takes the same
path for every batch.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

Batch = Mapping[str, Tensor]
_WARM_UP_PASSES = 2  # cuDNN times its kernels, and the compiler builds its own, outside the graph


class ReplayedLoss:
    """Stands in for `loss`, a function of `module` and a batch, starting from an `example`."""

    def __init__(self, loss: Callable[[Batch], Tensor], module: nn.Module, example: Batch) -> None:
        self._loss = loss
        self._weights = [weights for weights in module.parameters() if weights.requires_grad]
        self._batch = {name: tensor.clone() for name, tensor in example.items()}
        self._recorded_for = self._layout(example)
        self._warm_up(module)
        self._graph = torch.cuda.CUDAGraph()
        # The loader's thread pins memory meanwhile, which the default mode takes for an error.
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._value, gradients = self._evaluate()
        used = [(w, g) for w, g in zip(self._weights, gradients, strict=True) if g is not None]
        self._used, self._gradients = map(list, zip(*used, strict=True))

    def __call__(self, batch: Batch) -> Tensor:
        if self._layout(batch) != self._recorded_for:
            return self._loss(batch)
        for name, tensor in self._batch.items():
            tensor.copy_(batch[name])
        self._graph.replay()
        return _WithGradients.apply(self._value, self._gradients, *self._used)

    def _layout(self, batch: Batch) -> list[Any]:
        """A graph reads fixed addresses, and an optimizer is free to move the weights."""
        return [*(t.shape for t in batch.values()), *(w.data_ptr() for w in self._weights)]

    def _warm_up(self, module: nn.Module) -> None:
        """Leaves no trace in batch-norm statistics or the random state, as resuming needs."""
        buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([torch.cuda.current_device()]), torch.cuda.stream(side):
            for _ in range(_WARM_UP_PASSES):
                self._evaluate()
        torch.cuda.current_stream().wait_stream(side)
        for buffer, before in buffers:
            buffer.copy_(before)

    def _evaluate(self) -> tuple[Tensor, tuple[Tensor | None, ...]]:
        # With autocast's cache, the graph would go on reading the warm-up's copy of the weights.
        with torch.autocast("cuda", enabled=torch.is_autocast_enabled("cuda"), cache_enabled=False):
            value = self._loss(self._batch)
        with torch.autocast("cuda", enabled=False):
            return value.detach(), torch.autograd.grad(value, self._weights, allow_unused=True)


class _WithGradients(torch.autograd.Function):
    """Hands out copies, since the next replay overwrites the value and the gradients."""

    @staticmethod
    def forward(context: Any, value: Tensor, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        context.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *torch._foreach_mul(context.gradients, outer)
