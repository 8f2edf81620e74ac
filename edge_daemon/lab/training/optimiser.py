"""Muon (Jordan et al., 2024). Torch's own insists on bfloat16, which many CPUs emulate."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

# Where the CPU has bfloat16, it multiplies matrices four times as fast.
FAST_FLOAT = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def fast_arithmetic() -> torch.autocast:
    return torch.autocast("cpu", enabled=torch.bfloat16 == FAST_FLOAT)


class Muon(torch.optim.Optimizer):
    """Momentum whose update to each weight matrix is first made nearly orthogonal."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        for weight in self.param_groups[0]["params"]:
            self.update(weight)

    @torch.no_grad()
    def update(self, weight: Tensor) -> None:
        """One matrix's step, which may run beside the others'."""
        assert weight.grad is not None
        lr, decay = (self.param_groups[0][key] for key in ("lr", "weight_decay"))
        velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
        velocity.lerp_(weight.grad, 1 - _MOMENTUM)
        direction = _orthogonal(weight.grad.lerp(velocity, _MOMENTUM).flatten(1))
        # This scale gives updates the size of Adam's, so the two share a learning rate.
        size = 0.2 * max(direction.shape) ** 0.5
        weight.mul_(1 - lr * decay).add_(direction.reshape(weight.shape), alpha=-lr * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = (matrix / (matrix.norm() + 1e-12)).to(FAST_FLOAT)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


def muon_and_adam(network: nn.Module, weight_decay: float) -> tuple[Muon, torch.optim.AdamW]:
    """Adam takes vectors, thin matrices and tables. The caller sets the learning rate."""
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        wide = weight.ndim > 1 and min(weight.flatten(1).shape) >= 16
        (matrices if wide and not name.endswith(("comb.weight", "speakers")) else others).append(
            weight
        )
    return (
        Muon(matrices, 0, weight_decay),
        torch.optim.AdamW(others, 0, (0.9, 0.98), weight_decay=0.01, fused=True),
    )
