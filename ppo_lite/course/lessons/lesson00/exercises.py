"""Lesson 00: getting started."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ...checker.exercise import Case, Exercise, Mistake
from ...checker.inputs import floats, numbers


def discounted_return(rewards: Tensor, gamma: float) -> Tensor:
    """`[T]` -> scalar."""
    return (gamma ** torch.arange(len(rewards)) * rewards).sum()


def _cases() -> Iterator[Case]:
    yield {"rewards": floats([1, 2, 4]), "gamma": 0.5}
    for length, gamma in ((1, 0.9), (4, 0.0), (5, 1.0), (7, 0.9), (150, 0.99)):
        yield {"rewards": numbers(length) + 1, "gamma": gamma}
    yield {"rewards": floats([1, -2, -4]), "gamma": 0.5}


EXERCISES = {
    "discounted_return": Exercise(
        discounted_return,
        _cases,
        [
            Mistake(
                "no_discount",
                "This is the plain sum of the rewards: gamma plays no part.",
                lambda rewards, gamma: rewards.sum(),
            ),
            Mistake(
                "first_reward_discounted",
                "Every reward is discounted once too often. The first one counts in full.",
                lambda rewards, gamma: gamma * discounted_return(rewards, gamma),
            ),
            Mistake(
                "discounted_backwards",
                "The earliest reward is discounted most. It should be the latest.",
                lambda rewards, gamma: discounted_return(rewards.flip(0), gamma),
            ),
            Mistake(
                "discount_does_not_compound",
                "All rewards are multiplied by gamma once. The discount grows with each step.",
                lambda rewards, gamma: gamma * rewards.sum(),
            ),
            Mistake(
                "terms_not_added",
                "These are the discounted rewards one by one. The return is their total.",
                lambda rewards, gamma: gamma ** torch.arange(len(rewards)) * rewards,
            ),
        ],
    )
}
