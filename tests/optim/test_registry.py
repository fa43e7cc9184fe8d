import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins import MixedPrecision
from torch import nn

from coinbet.optim import registry
from tests.optim.helpers import flat


def build(target, model=None, **arguments):
    model = nn.Linear(2, 2) if model is None else model
    return registry.build(target, model, arguments, total_steps=7, compile=False)


def factory_of_a_model(model, total_steps, compile):
    return torch.optim.SGD([{"params": model.weight, "offers": (total_steps, compile)}])


@pytest.mark.parametrize("name", ["adam", "adamw", "adagrad", "sgd"])
def test_baselines_are_fused_where_they_can_be(name):
    assert type(build(name)).__name__.lower() == name
    assert build(name).defaults["fused"]
    assert not build(name, foreach=True).defaults["fused"]
    assert not build(name, nn.Linear(2, 2, dtype=torch.complex64)).defaults["fused"]
    assert not build(name, nn.Linear(2, 2, device="meta")).defaults["fused"]


def test_an_import_path_gets_the_parameters():
    optimizer = build("torch.optim.RMSprop", lr=0.5)
    assert isinstance(optimizer, torch.optim.RMSprop)
    assert optimizer.defaults["lr"] == 0.5


def test_a_factory_gets_what_it_names_unless_the_arguments_say_otherwise():
    target = f"{__name__}.factory_of_a_model"
    assert build(target).param_groups[0]["offers"] == (7, False)
    assert build(target, total_steps=9).param_groups[0]["offers"] == (9, False)


@pytest.mark.parametrize("target", ["adamm", "json", "no.such.Module", "torch.Nope", "math.pi", ""])
def test_an_unknown_target_lists_the_choices(target):
    with pytest.raises(
        ValueError, match="recursive, cocob, wager, adam, adamw, adagrad, sgd, muon"
    ):
        build(target)


@pytest.mark.parametrize("name", ["adam", "recursive"])
def test_an_unknown_argument_is_named(name):
    with pytest.raises(ValueError, match="learning_rate"):
        build(name, learning_rate=1)


class Regression(pl.LightningModule):
    """Gradients are the batch's means, exact in any precision, so that runs can be compared."""

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.layer = nn.Linear(4, 1, bias=False)
        nn.init.ones_(self.layer.weight)

    def training_step(self, batch):
        return self.layer(batch).float().mean()

    def configure_optimizers(self):
        return build(self.name, self)


@pytest.mark.filterwarnings("ignore::pytorch_lightning.utilities.warnings.PossibleUserWarning")
@pytest.mark.parametrize("precision", ["16-mixed", "bf16-mixed"])
@pytest.mark.parametrize("name", registry.OPTIMIZERS)
def test_lightning_scales_clips_and_accumulates(name, precision):
    data = torch.randint(-2, 6, (8, 2, 2, 4), generator=torch.Generator().manual_seed(0)).float()
    # A first scale that overflows float16, so that the scaler has a step to skip.
    scaler = torch.amp.GradScaler("cpu", 2.0**17, backoff_factor=2.0**-8)
    scaler = scaler if precision == "16-mixed" else None
    trained = Regression(name)
    pl.Trainer(
        accelerator="cpu",
        plugins=MixedPrecision(precision, "cpu", scaler),
        gradient_clip_val=3.5,  # some steps are clipped and some are not
        accumulate_grad_batches=2,
        max_epochs=1,
        barebones=True,
    ).fit(trained, torch.utils.data.DataLoader(data.flatten(0, 1), batch_size=None))

    expected = Regression(name)
    optimizer = expected.configure_optimizers()
    for batch in data[1:] if scaler else data:
        optimizer.zero_grad()
        expected.training_step(batch).backward()
        nn.utils.clip_grad_norm_(expected.parameters(), 3.5)
        optimizer.step()
    assert (expected.layer.weight != 1).all()
    torch.testing.assert_close(flat(trained.parameters()), flat(expected.parameters()))
