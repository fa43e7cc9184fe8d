import pytest
import torch

from coinbet.optim.fusion import can_compile
from tests.optim.helpers import KINDS


@pytest.fixture(params=KINDS)
def kind(request):
    """Each of our optimizers in turn. Add a new one to KINDS to put it under contract."""
    return KINDS[request.param]


@pytest.fixture
def compiler():
    if not can_compile(torch.device("cpu")):
        pytest.skip("needs a C++ compiler")
