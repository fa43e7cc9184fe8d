"""Tell hidden matrices, which gain from orthogonal updates, from all other parameters."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from torch import Tensor

#: Outer matrices are embeddings, and the input and output layers. Vectors are biases and gains.
ROLES = HIDDEN, OUTER, VECTOR = "hidden", "outer", "vector"

# A wide convolution has 9 columns to a row, and a gated MLP up to 8 rows to a column.
_WIDEST_ASPECT = 16


def matrix_shape(param: Tensor) -> tuple[int, int]:
    """A convolution counts as a matrix with a row for each output channel."""
    return param.shape[0], math.prod(param.shape[1:])


def check_hidden(group: Mapping[str, Any]) -> None:
    if group["hidden"] is not None and not isinstance(group["hidden"], bool):
        raise ValueError(f"hidden must be True, False or None, not {group['hidden']!r}")


def assign_roles(groups: Sequence[Mapping[str, Any]]) -> dict[Tensor, str]:
    """Each parameter's role, by its group's `hidden` or, where that is None, by shape and place.

    Parameters come in the order of the model's layers, so the first matrix is the input layer.
    The last is the output layer if no more than a bias follows it in its group: a tied one is not
    listed again.
    Tables of positions follow the table of tokens directly and are as wide, and a vocabulary
    anywhere else gives itself away by its length.
    """
    choices = {param: group["hidden"] for group in groups for param in group["params"]}
    roles = dict.fromkeys(choices, VECTOR)
    params = list(choices)
    places = [place for place, param in enumerate(params) if param.dim() > 1 and param.numel()]
    if not places:
        return roles
    first = params[places[0]]

    def is_table(param: Tensor) -> bool:
        return param.dim() == 2 and param.shape[0] != param.shape[1] == first.shape[1]

    ends = {first, *takewhile(is_table, params[places[0] :])}
    ends |= {params[places[-1]]} & {param for group in groups for param in group["params"][-2:]}
    for matrix in (params[place] for place in places):
        short, long = sorted(matrix_shape(matrix))
        guess = matrix not in ends and long <= _WIDEST_ASPECT * short
        roles[matrix] = HIDDEN if (guess if choices[matrix] is None else choices[matrix]) else OUTER
    return roles
