"""A causal Transformer with GPT-2's layout and initialisation (Radford et al., 2019)."""

import math

from torch import Tensor, nn
from torch.nn import functional

from coinbet.errors import UserError, require_count
from coinbet.models.layers import Dropout, attend

_INIT_STD = 0.02


class TransformerLM(nn.Module):
    """Pre-norm blocks, learned positions, and an output layer tied to the embedding."""

    def __init__(
        self, vocab_size: int, seq_len: int, layers: int, width: int, heads: int, dropout: float = 0
    ) -> None:
        super().__init__()
        require_count("model.layers", layers)
        if require_count("model.width", width) % require_count("model.heads", heads):
            raise UserError(f"model.width={width} does not divide among model.heads={heads}")
        self.embedding = nn.Embedding(vocab_size, width)
        self.positions = nn.Embedding(seq_len, width)
        self.dropout = Dropout(dropout)
        self.blocks = nn.ModuleList(Block(width, heads, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocab_size, bias=False)
        self.head.weight = self.embedding.weight
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.dim() == 2:
                # What adds to the residual stream starts smaller, so depth does not widen it.
                shrink = math.sqrt(2 * layers) if name.endswith("_out.weight") else 1
                nn.init.normal_(parameter, std=_INIT_STD / shrink)

    def features(self, tokens: Tensor) -> Tensor:
        """What `head` turns into logits: batch × length × width."""
        states = self.dropout(self.embedding(tokens) + self.positions.weight[: tokens.shape[1]])
        for block in self.blocks:
            states = block(states)
        return self.norm(states)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.features(tokens))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.attention_in = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = nn.Linear(width, 4 * width)
        self.mlp_out = nn.Linear(4 * width, width)
        self.dropout = Dropout(dropout)

    def forward(self, states: Tensor) -> Tensor:
        projected = self.attention_in(self.attention_norm(states))
        query, key, value = projected.unflatten(-1, (3, self.heads, -1)).unbind(2)
        states = states + self.dropout(self.attention_out(attend(query, key, value, self.dropout)))
        hidden = functional.gelu(self.mlp_in(self.mlp_norm(states)))
        return states + self.dropout(self.mlp_out(hidden))
