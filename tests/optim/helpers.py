"""The optimizers under contract, and small ways to drive them."""

from dataclasses import dataclass, field

import torch
from torch import nn

from coinbet import optim
from coinbet.optim.roles import assign_roles
from tests.optim import reference

SHAPES = [(4, 3), (3,), (), (2, 3, 2, 2)]


@dataclass(frozen=True)
class Kind:
    """An optimizer with some arguments. Call it as you would the class."""

    name: str
    arguments: dict = field(default_factory=dict)

    def __call__(self, params, **more):
        return getattr(optim, self.name)(params, **{**self.arguments, **more})

    def twin(self, params, **more):
        arguments = {**self.arguments, **more}
        if self.name == "Wager":
            roles = assign_roles([{"params": params, "hidden": arguments.pop("hidden", None)}])
            arguments["parts"] = [(param.shape, roles[param]) for param in params]
        return getattr(reference, self.name)(flat(params), **arguments)

    @property
    def state_name(self):
        """One of the tensors that it keeps for every parameter."""
        return "path" if self.name == "Wager" else "max_gradient"


KINDS = {
    "cocob": Kind("COCOB"),
    "recursive": Kind("Recursive"),
    "recursive-ons": Kind("Recursive", {"inner": "ons", "inner_wealth": 0.1}),
    "recursive-average": Kind("Recursive", {"average": True}),
    # With enough wealth that a few steps move the weights by more than any tolerance.
    "wager": Kind("Wager", {"initial_wealth": 0.01, "total_steps": 500, "hidden": True}),
    "wager-open": Kind("Wager", {"initial_wealth": 0.01}),
}
DEFAULT_KINDS = ["cocob", "recursive", "wager"]


def make_params(shapes=SHAPES, dtype=torch.float64, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    return [nn.Parameter(torch.randn(s, generator=generator).to(device, dtype)) for s in shapes]


def flat(tensors):
    return torch.cat([tensor.detach().cpu().reshape(-1) for tensor in tensors])


def gradient(params, step):
    """Noise around a drift, so that wealth grows. The same for the same step."""
    size = sum(param.numel() for param in params)
    noise = torch.randn(size, generator=torch.Generator().manual_seed(step))
    return noise + torch.linspace(-0.5, 0.5, size)


def set_gradients(params, vector):
    for param, part in zip(params, vector.split([p.numel() for p in params]), strict=True):
        param.grad = part.view(param.shape).to(param.device, param.dtype, copy=True)


def params_of(optimizer):
    return [param for group in optimizer.param_groups for param in group["params"]]


def drive(optimizer, steps, twin=None, absent=()):
    """Take the given steps, with no gradient for the parameters at the indices `absent`."""
    params = params_of(optimizer)
    present = flat(torch.full(p.shape, index not in absent) for index, p in enumerate(params))
    for step in steps:
        g = gradient(params, step)
        set_gradients(params, g)
        for index in absent:
            params[index].grad = None
        optimizer.step()
        if twin:
            twin.step(g, present)
    return flat(params)


def assert_follows(params, twin, tolerance=1e-10):
    tolerance *= max(1, twin.x.abs().max().item() / 10)  # a drift makes wealth grow without end
    torch.testing.assert_close(flat(params).double(), twin.x, rtol=0, atol=tolerance)


def state_tensors(optimizer):
    states = optimizer.state_dict()["state"].values()
    return [value for state in states for value in state.values() if torch.is_tensor(value)]
