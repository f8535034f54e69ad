"""Tiny models that add two digits, many at once. For lesson 15's verifiable rewards."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..lesson13.exercises import response_mask

TOKENS, END, LENGTH = "0123456789.", 10, 3
PROBLEMS = torch.cartesian_prod(torch.arange(10), torch.arange(10))  # [100, 2]
ANSWERS = torch.tensor(
    [[TOKENS.index(c) for c in f"{a + b}..."[:LENGTH]] for a, b in PROBLEMS.tolist()]
)


class Groups(NamedTuple):
    """n responses to each problem. A row is one problem of one model: P = 100 times the models."""

    tokens: Tensor  # [P, n, LENGTH]
    mask: Tensor  # [P, n, LENGTH]
    rewards: Tensor  # [P, n]: 1 for a right answer, and 0 for any other


class Adders(nn.Module):
    """`count` independent networks. Each reads a problem, and draws all three tokens from that."""

    def __init__(self, count: int, width: int = 16) -> None:
        super().__init__()
        self.first = nn.Parameter(0.5 * torch.randn(count, 20, width))
        self.last = nn.Parameter(torch.zeros(count, width, LENGTH * len(TOKENS)))
        self.digits = nn.functional.one_hot(PROBLEMS).flatten(1).float()
        self.answers = ANSWERS.repeat(count, 1)[:, None]
        self.needed = _mask(self.answers)

    def forward(self) -> Tensor:
        """The log-probability of every token at every position, `[P, LENGTH, 11]`."""
        logits = torch.tanh(self.digits @ self.first) @ self.last
        return logits.view(-1, LENGTH, len(TOKENS)).log_softmax(-1)

    def log_prob(self, tokens: Tensor) -> Tensor:
        """`[P, n, LENGTH]` -> the same shape."""
        return self().gather(2, tokens.mT).mT

    def log_chances(self) -> Tensor:
        """The exact log-probability of each problem's right answer, `[count, 100]`."""
        return (self.log_prob(self.answers) * self.needed).sum(-1).view(-1, len(PROBLEMS))

    @torch.no_grad()
    def attempt(self, n: int) -> Groups:
        """Answer every problem `n` times, and mark the answers."""
        drawn = torch.multinomial(self().exp().flatten(0, 1), n, replacement=True)
        tokens = drawn.view(-1, LENGTH, n).mT
        right = ((tokens == self.answers) | ~self.needed).all(-1)
        return Groups(tokens, _mask(tokens), right.float())

    def study(self, steps: int) -> "Adders":
        """Supervised learning, in place: `steps` steps that make all right answers more likely."""
        optimizer = torch.optim.Adam(self.parameters(), 0.01, maximize=True)
        for _ in range(steps):
            optimizer.zero_grad()
            self.log_chances().mean(1).sum().backward()
            optimizer.step()
        return self


def _mask(tokens: Tensor) -> Tensor:
    return response_mask(tokens.flatten(0, 1), END).view(tokens.shape)
