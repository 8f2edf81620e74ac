"""The training loop that the attackers' small networks share."""

from collections.abc import Callable

import torch
from numpy.random import Generator
from torch import Tensor, nn

from edge_daemon.errors import HushcountError
from edge_daemon.lab.training.optimiser import FAST_FLOAT, muon_and_adam

_LEARNING_RATE = 4e-3


def seed_torch(rng: Generator) -> None:
    """Call it before making a network, whose first weights torch draws."""
    torch.manual_seed(int(rng.integers(2**32)))


def fast_arithmetic() -> torch.autocast:
    """bfloat16 where the CPU has it, and nothing new elsewhere."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.bfloat16 == FAST_FLOAT)


def fit(network: nn.Module, loss_of_a_batch: Callable[[], Tensor], steps: int) -> None:
    optimisers = muon_and_adam(network, weight_decay=0.05)
    network.train()
    for step in range(steps):
        network.zero_grad()
        if not (loss := loss_of_a_batch()).isfinite():
            raise HushcountError("An attacker's network failed to train. Please report this.")
        torch.autograd.backward(loss)
        for optimiser in optimisers:
            warmth = min((step + 1) / 10, 1, 1.5 * (1 - step / steps))
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * warmth
            optimiser.step()
    network.eval().requires_grad_(False)
