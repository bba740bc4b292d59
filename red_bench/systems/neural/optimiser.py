"""Muon (Jordan et al. 2024) for the inner matrices, and Adam for all other parameters."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices with their singular values moved near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Unlike torch's, it treats all matrices of one shape at once. On a small network the calls
    for single matrices would take longer than the backward pass.
    """

    def __init__(self, matrices: list[Tensor], lr: float, dtype: torch.dtype):
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices, lr = group["params"], group["lr"]
            gradients = torch.stack([matrix.grad for matrix in matrices]).flatten(2)
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 0.05)
            steps = orthogonalised(gradients.lerp(momentum, 0.95).to(self.dtype)).float()
            steps = steps.reshape(-1, *matrices[0].shape)
            torch._foreach_mul_(matrices, 1 - 0.02 * lr)
            torch._foreach_add_(
                matrices, steps.unbind(), alpha=-lr * 0.2 * max(steps.shape[1:]) ** 0.5
            )


def optimisers(network: nn.Module, lr: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            outer = any(part in name for part in ("embeddings", "_emb", "fc_out", "head"))
            inner = "weight" in name and parameter.ndim > 1 and not outer
            (matrices if inner else others).append(parameter)
    adam = torch.optim.Adam(others, lr, betas=(0.9, 0.98), fused=True)
    return [Muon(matrices, lr, dtype), adam]
