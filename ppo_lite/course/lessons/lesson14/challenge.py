"""Lesson 14's challenge: a reward model that can stand being optimised hard."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from ...checker.exercise import Answer, Failure, Judge, Unusable, require_tensor

REVIEWS = torch.tensor([c for c in itertools.product(range(6), repeat=5) if sum(c) == 5]).float()
REFERENCE = torch.tensor([0.15, 0.3, 0.35, 0.15, 0.05])
COMPARISONS, BETA, NEEDED = 5000, 0.05, 0.8
READERS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda counts: -0.7 * (counts @ torch.tensor([-2.0, -1, 0, 1, 2]) - 2).abs(),
    lambda counts: -0.7 * (counts @ torch.tensor([2.0, 0, -1, 1, -2]) - 3).abs(),
    lambda counts: (counts > 0).sum(1).float(),
)


def _learnt_rewards(answer: Answer, chosen: Tensor, rejected: Tensor) -> Tensor:
    model = answer(chosen, rejected)
    if not callable(model):
        raise Unusable(f"It must return a function, or a module. It returned {model!r:.60}.")
    rewards = model(REVIEWS.clone())
    rewards = rewards.squeeze(-1) if isinstance(rewards, Tensor) else rewards
    return require_tensor(rewards, [len(REVIEWS)], "The reward model's output").double()


def _judge(answer: Answer) -> Failure | str:
    usual = torch.distributions.Multinomial(5, REFERENCE).log_prob(REVIEWS).exp()
    shares, lines = [], []
    for number, reader in enumerate(READERS, 1):
        truth = reader(REVIEWS)
        first, second = torch.multinomial(usual, 2 * COMPARISONS, replacement=True).view(2, -1)
        wins = torch.rand(COMPARISONS) < (truth[first] - truth[second]).sigmoid()
        pairs = REVIEWS[first.where(wins, second)], REVIEWS[second.where(wins, first)]
        optimum = (usual.log() + _learnt_rewards(answer, *pairs) / BETA).softmax(0).float()
        shares.append(float((optimum - usual) @ truth / (truth.max() - usual @ truth)))
        likeliest = REVIEWS[optimum.argmax()].int().tolist()
        lines.append(f"Reader {number}: {shares[-1]:.0%}. The likeliest counts are {likeliest}.")
    worst = f"the optimum gets {min(shares):.0%} of the way to the best review"
    if min(shares) < NEEDED:
        advice = f"For one reader, {worst}, and {NEEDED:.0%} is needed."
        return Failure("reward_misleads", advice, "\n".join(lines))
    return f"Even for the hardest reader, {worst}."


JUDGES: dict[str, Judge] = {"sturdy_reward": _judge}
