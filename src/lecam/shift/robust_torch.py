"""Train torch modules to minimise the KL-robust risk."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lecam.errors import InputError
from lecam.shift.checks import number, same_length
from lecam.shift.robust import RobustRisk, kl_robust_risk


@dataclass(frozen=True, eq=False)
class RobustTraining:
    """The trained module's robust risk on all the rows, and the mean batch objective of each epoch."""

    risk: RobustRisk
    history: list[float]

    @property
    def assumption(self) -> str:
        """What must hold for `risk` to bound the target risk."""
        return self.risk.assumption


def kl_robust_loss(losses: Tensor, radius: float) -> Tensor:
    """Reduce one loss per row to their KL-robust risk, differentiably; use it in place of `.mean()`.

    Assumes that the target reweights the rows, with KL(target || rows) <= radius. On a batch it
    underestimates the robust risk of the whole sample, so keep batches far larger than exp(radius).
    """
    worst = kl_robust_risk(losses.detach().cpu().double().numpy(), radius)
    return (torch.as_tensor(worst.weights).to(losses) * losses).mean()


def train_robust(
    module: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    inputs: Tensor,
    outcomes: Tensor,
    radius: float,
    *,
    epochs: int = 100,
    batch_size: int = 1024,
    learning_rate: float = 0.01,
    seed: int = 0,
) -> RobustTraining:
    """Train `module` in place with Adam and a cosine schedule, and leave it in evaluation mode.

    `loss(outputs, outcomes)` gives one loss per row (`reduction="none"`). Assumes that the target reweights
    these rows, with KL(target || rows) <= radius.
    """
    same_length(inputs=inputs, outcomes=outcomes)
    for name, count in {
        "The number of rows": len(inputs),
        "epochs": epochs,
        "batch_size": batch_size,
    }.items():
        number(count, name, 1)

    def row_losses(rows: Tensor) -> Tensor:
        losses = loss(module(inputs[rows]), outcomes[rows])
        if losses.shape not in ((len(rows),), (len(rows), 1)):
            raise InputError(f"loss must give one value per row (reduction='none'), not shape {tuple(losses.shape)}.")
        return losses.flatten()

    batches = -(-len(inputs) // batch_size)  # Of equal size: a small last batch would be barely robust.
    optimiser = torch.optim.Adam(module.parameters(), lr=learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    generator, history = torch.Generator().manual_seed(seed), []
    module.train()
    for _ in range(epochs):
        total = 0.0
        for rows in torch.randperm(len(inputs), generator=generator).tensor_split(batches):
            objective = kl_robust_loss(row_losses(rows), radius)
            optimiser.zero_grad()
            objective.backward()
            optimiser.step()
            total += objective.item()
        schedule.step()
        history.append(total / batches)
    module.eval()
    with torch.no_grad():
        losses = torch.cat([row_losses(rows) for rows in torch.arange(len(inputs)).split(batch_size)])
    return RobustTraining(kl_robust_risk(losses.cpu().double().numpy(), radius), history)
