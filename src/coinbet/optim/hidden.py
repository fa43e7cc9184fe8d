"""Tell hidden matrices, which gain from orthogonal updates, from all other parameters."""

import math
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

from torch import Tensor

# A wide convolution has 9 columns to a row, and a gated MLP about 8 rows to a column.
_WIDEST_ASPECT = 16


def matrix_shape(param: Tensor) -> tuple[int, int]:
    """A convolution counts as a matrix with a row for each output channel."""
    return param.shape[0], math.prod(param.shape[1:])


def hidden_matrices(groups: Iterable[Mapping[str, Any]]) -> set[Tensor]:
    """The hidden matrices among these groups, by their `hidden` or, where that is None, by shape.

    Parameters come in the order of the model's layers. So the first matrix is the input layer
    and the last the output layer. Tables of positions follow a table of tokens directly and are
    as wide, and a table anywhere else gives itself away by its length.
    """
    choices = {param: group["hidden"] for group in groups for param in group["params"]}
    matrices = [param for param in choices if param.dim() > 1 and param.numel()]
    if not matrices:
        return set()
    first, last, order = matrices[0], matrices[-1], list(choices)
    start = next(index for index, param in enumerate(order) if param is first)

    def is_table(param: Tensor) -> bool:
        return param.dim() == 2 and param.shape[0] != param.shape[1] == first.shape[1]

    outer = {first, last, *takewhile(is_table, order[start:])}

    def is_hidden(param: Tensor) -> bool:
        if choices[param] is not None:
            return choices[param]
        short, long = sorted(matrix_shape(param))
        return param not in outer and long <= _WIDEST_ASPECT * short

    return set(filter(is_hidden, matrices))
