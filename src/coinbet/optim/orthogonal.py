"""Muon's direction: a matrix with all its singular values brought close to one another."""

import math
from collections import defaultdict

import torch
from torch import Tensor

# Jordan et al.'s polynomial. Five rounds of it take any singular value above 0.002 to 0.7 ... 1.2.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ROUNDS = 5
# About the size of an entry of Adam's updates, so that one rate serves both (Liu et al., 2025).
_ENTRY_SIZE = 0.2


def orthogonalise_(matrices: list[Tensor]) -> None:
    """Replace each matrix by its orthogonal factor, roughly, scaled to entries of size 0.2."""
    batches = defaultdict(list)
    for matrix in matrices:
        wide = matrix.mT if matrix.shape[0] > matrix.shape[1] else matrix
        shape = None if _is_launch_bound(wide) else wide.shape
        batches[wide.device, wide.dtype, shape].append(wide)
    for members in batches.values():
        # Rows and columns of zeros change nothing, so matrices of unlike shapes can share a batch.
        rows, columns = map(max, zip(*(member.shape for member in members), strict=True))
        batch = members[0].new_zeros(len(members), rows, columns)
        slots = [slot[: m.shape[0], : m.shape[1]] for slot, m in zip(batch, members, strict=True)]
        torch._foreach_copy_(slots, members)
        batch.copy_(_newton_schulz(batch))
        torch._foreach_copy_(members, slots)
    if matrices:
        torch._foreach_mul_(matrices, [_ENTRY_SIZE * math.sqrt(max(m.shape)) for m in matrices])


def _is_launch_bound(wide: Tensor) -> bool:
    """Whether launching this matrix's products takes longer than computing them."""
    return not wide.is_cpu and wide.shape[0] <= 128 and wide.shape[1] <= 1152


def _newton_schulz(x: Tensor) -> Tensor:
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp_min(1e-12)
    if x.is_cuda and x.dtype == torch.float32:
        x = x.bfloat16()
    if 2 * x.shape[2] > 3 * x.shape[1] and _multiplies_precisely(x):
        return _factor_from_gram(x @ x.mT) @ x
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x


def _factor_from_gram(gram: Tensor) -> Tensor:
    """What all the rounds multiply x by, from x xᵀ alone (Amsel et al., "The Polar Express", 2025).

    Once x is 1.5 times as wide as it is high, these square products cost less than x's own.
    """
    factor = multiplier = _polynomial(gram)
    for _ in range(_ROUNDS - 1):
        gram = multiplier @ gram @ multiplier
        multiplier = _polynomial(gram)
        factor = multiplier @ factor
    return factor


def _polynomial(gram: Tensor) -> Tensor:
    value = torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C)
    value.diagonal(dim1=1, dim2=2).add_(_A)
    return value


def _multiplies_precisely(x: Tensor) -> bool:
    """An eigenvalue of x xᵀ that rounds below 0 grows twelvefold a round, so 16 bits overflow."""
    precision = torch.backends.mkldnn.matmul.fp32_precision  # type: ignore[attr-defined]
    is_full = x.dtype.itemsize >= 4 and precision in ("none", "ieee")
    return x.is_cpu and is_full and not torch.is_autocast_enabled("cpu")
