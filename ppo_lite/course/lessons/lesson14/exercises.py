"""Lesson 14: learning the reward."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from ...checker.exercise import Case, Exercise, Mistake
from ...checker.inputs import floats, log_probs, numbers


def preference_loss(chosen_rewards: Tensor, rejected_rewards: Tensor) -> Tensor:
    """`[B]` twice -> a scalar."""
    return -logsigmoid(chosen_rewards - rejected_rewards).mean()


def best_of_n(probs: Tensor, rewards: Tensor, n: int) -> Tensor:
    """`[Y]` twice -> probabilities `[Y]`."""
    at_most = _at_most(probs, rewards)
    return at_most**n - (at_most - probs) ** n


def dpo_loss(
    chosen: Tensor, rejected: Tensor, ref_chosen: Tensor, ref_rejected: Tensor, beta: float
) -> Tensor:
    """Four `[B]` tensors of log-probabilities -> a scalar."""
    return preference_loss(beta * (chosen - ref_chosen), beta * (rejected - ref_rejected))


def _at_most(probs: Tensor, rewards: Tensor) -> Tensor:
    return (probs * (rewards <= rewards[:, None])).sum(1)


def _preference_cases() -> Iterator[Case]:
    yield {"chosen_rewards": floats([2, 0]), "rejected_rewards": floats([1, 3])}
    yield {"chosen_rewards": floats([1]), "rejected_rewards": floats([1])}
    yield {"chosen_rewards": numbers(7), "rejected_rewards": numbers(7)}
    yield {"chosen_rewards": floats([-150, 1]), "rejected_rewards": floats([50, 0])}


def _best_cases() -> Iterator[Case]:
    yield {"probs": floats([0.5, 0.2, 0.3]), "rewards": floats([1, 4, -2]), "n": 2}
    yield {"probs": floats([0.9, 0.1]), "rewards": floats([0, 1]), "n": 3}
    for size, n in ((4, 1), (9, 5)):
        yield {"probs": log_probs(size).softmax(0), "rewards": torch.randperm(size) - 3.0, "n": n}


def _dpo_cases() -> Iterator[Case]:
    names = "chosen", "rejected", "ref_chosen", "ref_rejected"
    yield dict(zip(names, floats([[-1, -6], [-3, -2], [-2, -4], [-1, -5]]))) | {"beta": 0.5}
    for size, beta in ((1, 2.0), (6, 0.1)):
        yield {name: 3 * log_probs(size) for name in names} | {"beta": beta}
    yield dict(zip(names, floats([[-300], [-20], [-50], [-30]]))) | {"beta": 1.0}


EXERCISES = {
    "preference_loss": Exercise(
        preference_loss,
        _preference_cases,
        gradients=["chosen_rewards", "rejected_rewards"],
        mistakes=[
            Mistake(
                "pair_reversed",
                "This teaches the model to prefer the rejected response. The difference is the "
                "chosen one's reward minus the rejected one's.",
                lambda chosen, rejected: preference_loss(rejected, chosen),
            ),
            Mistake(
                "no_logarithm",
                "This is minus the mean probability. The loss is minus the mean of its logarithm.",
                lambda chosen, rejected: -(chosen - rejected).sigmoid().mean(),
            ),
            Mistake(
                "no_sigmoid",
                "This is the plain difference, which falls for ever as the rewards move apart. "
                "Turn the difference into a probability first.",
                lambda chosen, rejected: (rejected - chosen).mean(),
            ),
            Mistake(
                "rewards_judged_separately",
                "Each reward goes through a sigmoid of its own. Only their difference may count.",
                lambda chosen, rejected: (logsigmoid(rejected) - logsigmoid(chosen)).mean(),
            ),
        ],
    ),
    "best_of_n": Exercise(
        best_of_n,
        _best_cases,
        [
            Mistake(
                "worst_of_n",
                "This keeps the response with the lowest reward. Add up the probabilities of the "
                "responses that are no better than y.",
                lambda probs, rewards, n: best_of_n(probs, -rewards, n),
            ),
            Mistake(
                "rewards_ignored",
                "This takes the responses to be listed from worst to best. They come in any order.",
                lambda probs, rewards, n: best_of_n(probs, torch.arange(len(probs)), n),
            ),
            Mistake(
                "left_sorted",
                "These are the right probabilities, sorted by reward. Return them in the order in "
                "which the responses came.",
                lambda probs, rewards, n: best_of_n(probs, rewards, n)[rewards.argsort()],
            ),
            Mistake(
                "at_most",
                "This is the chance that the best draw is y or anything worse. Subtract the chance "
                "that it is worse.",
                lambda probs, rewards, n: _at_most(probs, rewards) ** n,
            ),
        ],
    ),
    "dpo_loss": Exercise(
        dpo_loss,
        _dpo_cases,
        gradients=["chosen", "rejected"],
        mistakes=[
            Mistake(
                "reference_ignored",
                "The reference plays no part. A response's reward measures how much likelier the "
                "policy finds it than the reference does.",
                lambda a, b, ref_a, ref_b, beta: preference_loss(beta * a, beta * b),
            ),
            Mistake(
                "divided_by_beta",
                "The log-ratios are divided by beta. Solving for the reward multiplies them by it.",
                lambda a, b, ref_a, ref_b, beta: dpo_loss(a, b, ref_a, ref_b, 1 / beta),
            ),
            Mistake(
                "beta_outside",
                "Beta multiplies the whole loss. It belongs inside the sigmoid, in the rewards.",
                lambda a, b, ref_a, ref_b, beta: beta * dpo_loss(a, b, ref_a, ref_b, 1),
            ),
            Mistake(
                "pair_reversed",
                "This makes the rejected response more likely, and the chosen one less.",
                lambda a, b, ref_a, ref_b, beta: dpo_loss(b, a, ref_b, ref_a, beta),
            ),
        ],
    ),
}
