"""Fuse a kernel into one pass over memory with `torch.compile`, where the machine can."""

import functools
import importlib.util
import os
import shutil
import sys
import types
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

Kernel = Callable[..., Tensor]

_INDUCTOR_OPTIONS: dict[str, Any] = {
    # One kernel serves all sizes, so the first size seen must not decide whether it uses threads.
    "cpp.dynamic_threads": True,
    # Otherwise x - float(half(x)), the rounding error that we carry forward, is simplified to 0.
    "emulate_precision_casts": True,
    # A sum shares a loop with in-place updates only if it reads a named intermediate rather than
    # the updated tensors. This names every value that is used twice; all stay in registers.
    "realize_reads_threshold": 1,
    # These two cut a cold compile to a third. The first trusts the CPU's flags about AVX in place
    # of a test build for each; a precompiled header takes longer to make than it saves two kernels.
    "cpp.vec_isa_ok": True,
    "cpp_cache_precompile_headers": False,
}


def can_compile(device: torch.device) -> bool:
    """Whether the tools that `torch.compile` needs for this device are installed."""
    if device.type == "cpu":
        default = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
        return shutil.which(os.environ.get("CXX", default)) is not None
    if device.type == "cuda":
        # Triton builds its launchers with a C compiler.
        compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
        return (
            importlib.util.find_spec("triton") is not None
            and any(map(shutil.which, compilers))
            and torch.cuda.get_device_capability(device) >= (7, 0)
        )
    return False


class CompileError(Exception):
    """A kernel could not be built, and so has changed nothing."""


@functools.cache
def fuse(kernel: Kernel, variant: Hashable) -> Kernel:
    """Compile a kernel of flat tensors once, for every length and every value of its scalars.

    `variant` names whatever else would make it compile again, such as the dtype.
    """
    from torch._dynamo.exc import BackendCompilerFailed
    from torch._inductor import list_options

    # PyTorch allows one code object eight compilations, so each variant gets a copy of its own.
    twin = types.FunctionType(kernel.__code__.replace(), kernel.__globals__)
    known = set(list_options())
    options = {name: value for name, value in _INDUCTOR_OPTIONS.items() if name in known}
    compiled = torch.compile(twin, dynamic=True, options=options)

    def run(*arguments: Any) -> Tensor:
        try:
            return compiled(*arguments)
        except BackendCompilerFailed as error:
            raise CompileError(str(error).splitlines()[0]) from error

    return run
