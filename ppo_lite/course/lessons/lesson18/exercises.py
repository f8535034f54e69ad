"""Lesson 18: when PPO fails."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ...checker.exercise import (
    RESULT,
    Answer,
    Case,
    Exercise,
    Extreme,
    Facts,
    Mistake,
    gradients_of,
)
from ...checker.inputs import flags, floats, numbers


def chance_of_a_find(p: Tensor, tries: float) -> Tensor:
    """`[B]` -> `[B]`."""
    return -(tries * (-p).log1p()).expm1()


def novelty_bonus(counts: Tensor, next_states: Tensor, c: float) -> tuple[Tensor, Tensor]:
    """`[S]`, and integers `[B]` -> bonuses `[B]`, and the new counts `[S]`."""
    counts = _counted(counts, next_states)
    return c * counts[next_states].rsqrt(), counts


def shaped_rewards(
    rewards: Tensor, potential: Tensor, next_potential: Tensor, terminated: Tensor, gamma: float
) -> Tensor:
    """Four tensors of one shape -> that shape."""
    return rewards + gamma * next_potential * ~terminated - potential


def masked_probs(logits: Tensor, allowed: Tensor) -> Tensor:
    """`[B, A]`, and booleans `[B, A]` -> `[B, A]`."""
    return logits.where(allowed, -torch.inf).softmax(-1)


def _counted(counts: Tensor, states: Tensor) -> Tensor:
    return counts.index_add(0, states, torch.ones(len(states)))


def _counted_once(counts: Tensor, states: Tensor, c: float) -> tuple[Tensor, Tensor]:
    counts = _counted(counts, states.unique())
    return c * counts[states].rsqrt(), counts


def _observe_probs(answer: Answer, case: Case) -> Facts:
    """Probabilities add up to 1, so their plain sum has no gradient. That of their squares has."""
    result = answer(*case.values())
    squares = result**2 if isinstance(result, Tensor) else None
    return {RESULT: result} | gradients_of(squares, {"logits": case["logits"]})


def _find_cases() -> Iterator[Case]:
    yield {"p": floats([0.5, 0.1]), "tries": 3}
    yield {"p": floats([0, 0.01, 0.9]), "tries": 20}
    yield Extreme(p=floats([1e-9, 2e-8]), tries=1e8)


def _novelty_cases() -> Iterator[Case]:
    yield {"counts": floats([7, 3, 1]), "next_states": torch.tensor([0, 1, 0]), "c": 0.6}
    yield {"counts": floats([2, 5]), "next_states": torch.tensor([1, 1, 1, 1, 0]), "c": 2.0}
    yield Extreme(counts=torch.zeros(5), next_states=torch.tensor([3, 1, 3]), c=-0.5)


def _shaping_cases() -> Iterator[Case]:
    names = "rewards", "potential", "next_potential"
    ends = {"terminated": torch.tensor([False, True]), "gamma": 0.5}
    yield dict(zip(names, floats([[0, 1], [2, 6], [6, 4]]))) | ends
    for shape in ((7,), (4, 3, 2)):
        yield dict(zip(names, numbers(3, *shape))) | {"terminated": flags(*shape), "gamma": 0.9}


def _mask_cases() -> Iterator[Case]:
    allowed = torch.tensor([[True, False, True], [False, True, True]])
    yield {"logits": floats([[1, 2, 3], [0, -1, -2]]), "allowed": allowed}
    yield {"logits": numbers(4, 6), "allowed": flags(4, 6) | torch.eye(4, 6, dtype=torch.bool)}
    yield Extreme(logits=floats([[1, 300, 2], [0, -200, -201]]), allowed=allowed)


EXERCISES = {
    "chance_of_a_find": Exercise(
        chance_of_a_find,
        _find_cases,
        [
            Mistake(
                "rounded_to_one",
                "Right on paper, but 1 - p is rounded to 1 when p is tiny. Work with its "
                "logarithm, and get that from log1p.",
                lambda p, n: 1 - (1 - p) ** n,
            ),
            Mistake(
                "expected_finds",
                "That is the expected number of finds, which can be above 1. Start from the "
                "chance that every try fails.",
                lambda p, n: n * p,
            ),
            Mistake(
                "chance_of_no_find",
                "That is the chance that every try fails. We want the opposite.",
                lambda p, n: 1 - chance_of_a_find(p, n),
            ),
        ],
    ),
    "novelty_bonus": Exercise(
        novelty_bonus,
        _novelty_cases,
        [
            Mistake(
                "counted_once",
                "A state that occurs several times in the batch is counted only once.",
                _counted_once,
            ),
            Mistake(
                "old_counts",
                "The bonus uses the counts from before the batch, which are 0 for a new state. "
                "Count first.",
                lambda n, s, c: (c * n[s].rsqrt(), _counted(n, s)),
            ),
            Mistake(
                "no_square_root",
                "This divides by the count. The bonus should fade more slowly, with its root.",
                lambda n, s, c: (c / _counted(n, s)[s], _counted(n, s)),
            ),
        ],
    ),
    "shaped_rewards": Exercise(
        shaped_rewards,
        _shaping_cases,
        [
            Mistake(
                "potential_after_the_end",
                "The next potential still counts where the episode has terminated. Then the hints "
                "do not cancel, and the agent is paid for where it ends.",
                lambda r, now, then, end, g: r + g * then - now,
            ),
            Mistake(
                "no_discount",
                "The next potential is not discounted, so the hints do not cancel in a return.",
                lambda r, now, then, end, g: shaped_rewards(r, now, then, end, 1),
            ),
            Mistake(
                "no_hint_at_the_end",
                "The last step gets no hint at all. Only its next potential counts as 0: it must "
                "still give back the potential that it started from.",
                lambda r, now, then, end, g: r + (g * then - now) * ~end,
            ),
        ],
    ),
    "masked_probs": Exercise(
        masked_probs,
        _mask_cases,
        [
            Mistake(
                "forbidden_logits_are_zero",
                "The forbidden actions get a logit of 0, which is still a chance. Use -torch.inf.",
                lambda logits, allowed: (logits * allowed).softmax(-1),
            ),
            Mistake(
                "masked_after_the_softmax",
                "The forbidden actions' probability is lost, so a row does not add up to 1. Mask "
                "the logits, before the softmax.",
                lambda logits, allowed: logits.softmax(-1) * allowed,
            ),
            Mistake(
                "shared_out_too_late",
                "Right on paper, but beside a huge forbidden logit all the other probabilities are "
                "rounded to 0. Mask the logits, before the softmax.",
                lambda logits, ok: (p := logits.softmax(-1) * ok) / p.sum(-1, keepdim=True),
            ),
        ],
        gradients=["logits"],
        observe=_observe_probs,
    ),
}
