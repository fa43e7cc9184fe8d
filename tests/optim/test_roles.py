import pytest
import torch
from torch import nn
from torchvision.models import resnet18

from coinbet.models.bert import bert
from coinbet.models.transformer import TransformerLM
from coinbet.optim.roles import assign_roles


def outer_layers(model, hidden=None):
    roles = assign_roles([{"params": list(model.parameters()), "hidden": hidden}])
    assert all((roles[p] == "vector") == (p.dim() < 2) for p in model.parameters())
    named = model.named_parameters()
    return [name.split(".")[-2] for name, param in named if roles[param] == "outer"]


def layers(**modules):
    return nn.ModuleDict(modules)


MODELS = {
    "conv1 fc": lambda: resnet18(num_classes=100),
    "word_embeddings position_embeddings token_type_embeddings seq_relationship": lambda: bert(
        1024, 16, 0, hidden_size=128, num_attention_heads=4, intermediate_size=512
    ),
    "embedding positions": lambda: TransformerLM(10_000, 32, layers=2, width=96, heads=3),
    # No biases, and no norm before the first product, as in Llama.
    "tokens head": lambda: layers(
        tokens=nn.Embedding(500, 64),
        query=nn.Linear(64, 64, bias=False),
        up=nn.Linear(64, 256, bias=False),
        head=nn.Linear(64, 500, bias=False),
    ),
    "source target head": lambda: layers(
        source=nn.Embedding(5000, 64),
        encoder=nn.Linear(64, 64),
        target=nn.Embedding(5000, 64),
        decoder=nn.Linear(64, 64),
        head=nn.Linear(64, 5000),
    ),
    "": lambda: nn.LayerNorm(4),
}


@pytest.mark.parametrize("outer", MODELS)
def test_embeddings_and_end_layers_are_found_by_shape_and_place(outer):
    with torch.device("meta"):
        assert outer_layers(MODELS[outer]()) == outer.split()


def test_a_group_may_say_otherwise():
    model = layers(a=nn.Linear(4, 4), b=nn.Linear(4, 4), c=nn.Linear(4, 4))
    assert outer_layers(model) == ["a", "c"]
    assert outer_layers(model, hidden=True) == []
    assert outer_layers(model, hidden=False) == ["a", "b", "c"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("outer", MODELS)
def test_groups_for_weight_decay_turn_no_outer_layer_hidden(outer, order):
    with torch.device("meta"):
        params = list(MODELS[outer]().parameters())
    split = [[p for p in params if p.dim() > 1], [p for p in params if p.dim() < 2]]
    plain = assign_roles([{"params": params, "hidden": None}])
    grouped = assign_roles([{"params": part, "hidden": None} for part in split[::order]])
    assert all(grouped[param] == role for param, role in plain.items() if role != "hidden")
