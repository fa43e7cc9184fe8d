"""What all tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from coinbet.tasks.replay import ReplayedLoss

Batch = Mapping[str, Tensor]


class Task(LightningModule, ABC):
    """`schedule` maps the number of steps taken to a factor on every group's `lr`."""

    def __init__(
        self,
        model: nn.Module,
        build_optimizer: Callable[[nn.Module], Optimizer],
        schedule: Callable[[int], float],
    ) -> None:
        super().__init__()
        self.model, self.build_optimizer, self.schedule = model, build_optimizer, schedule
        self.uses_cuda_graph = False
        self._replayed: ReplayedLoss | None = None

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The objective, such that its mean over a step's passes is that of the global batch."""

    @abstractmethod
    def totals(self, batch: Batch) -> dict[str, Tensor]:
        """Sums over the batch. Sums, unlike means, add up exactly over batches and devices."""

    @abstractmethod
    def metrics(self, totals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """`loss` and any other metrics, from a whole split's totals."""

    def compile_model(self) -> None:
        self.model.compile()

    def compile_loss(self) -> None:
        """Compile what takes only seconds, and so pays in shorter runs than the model does."""

    def companion_files(self) -> dict[str, str]:
        """Texts to keep beside the final weights, by file name."""
        return {}

    def forward(self, batch: Batch) -> Tensor:
        return self.loss(batch)

    def training_step(self, batch: Batch) -> Tensor:
        if not self.uses_cuda_graph:
            return self.loss(batch)
        self._replayed = self._replayed or ReplayedLoss(self.loss, self, batch)
        return self._replayed(batch)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.build_optimizer(self.model)
        scheduler = LambdaLR(optimizer, lambda step: self.schedule(step))  # a lambda is not saved
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }
