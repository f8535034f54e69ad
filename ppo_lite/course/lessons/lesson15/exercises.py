"""Lesson 15: verifiable rewards, and the clip's successors."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ....objectives import clipped_surrogate
from ...checker.exercise import Answer, Case, Caution, Exercise, Extreme, Mistake
from ...checker.inputs import (
    EQUAL_NUMBERS,
    LARGE_PADDING,
    equal_rows,
    floats,
    length_mask,
    log_probs,
    numbers,
    ratio_case,
)
from ..lesson13.exercises import group_advantages


def grpo_objective(
    log_prob: Tensor,
    old_log_prob: Tensor,
    ref_log_prob: Tensor,
    rewards: Tensor,
    mask: Tensor,
    epsilon: float,
    beta: float,
) -> Tensor:
    """Three `[P, n, T]` tensors, `[P, n]` and booleans `[P, n, T]` -> a scalar."""
    new, old, ref = (x * mask for x in (log_prob, old_log_prob, ref_log_prob))
    return _grpo()(new, old, ref, rewards, mask, epsilon, beta)


def leave_one_out(rewards: Tensor) -> Tensor:
    """`[P, n]` -> the same shape."""
    return rewards - _others(rewards) / (rewards.shape[1] - 1)


def dual_clip_surrogate(
    log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor, low: float, high: float, dual: float
) -> Tensor:
    """Three `[B]` tensors -> a scalar."""
    ratio = (log_prob - old_log_prob).exp()
    held = torch.where(advantages > 0, ratio.clamp(max=1 + high), ratio.clamp(1 - low, dual))
    return (held * advantages).mean()


def cispo_surrogate(
    log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor, cap: float
) -> Tensor:
    """Three `[B]` tensors -> a scalar."""
    return (_held(log_prob, old_log_prob, cap).detach() * advantages * log_prob).mean()


def gspo_surrogate(
    log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor, mask: Tensor, epsilon: float
) -> Tensor:
    """`[B, T]` twice, `[B]` and booleans `[B, T]` -> a scalar."""
    new, old = _per_response(log_prob, mask), _per_response(old_log_prob, mask)
    return clipped_surrogate(new, old, advantages, epsilon)


def _per_response(terms: Tensor, mask: Tensor) -> Tensor:
    return (terms * mask).sum(-1) / mask.sum(-1)


def _others(rewards: Tensor) -> Tensor:
    return rewards.sum(1, keepdim=True) - rewards


def _held(log_prob: Tensor, old_log_prob: Tensor, cap: float) -> Tensor:
    return (log_prob - old_log_prob).exp().clamp(max=cap)


def _clipped(ratio: Tensor, advantages: Tensor, low: float, high: float) -> Tensor:
    return torch.minimum(ratio * advantages, ratio.clamp(1 - low, 1 + high) * advantages)


def _k3(log_ratio: Tensor) -> Tensor:
    return log_ratio.expm1() - log_ratio


def _grpo(
    advantages: Answer = group_advantages,
    penalty: Answer = lambda new, old, ref: _k3(ref - new),
    average: Answer = lambda terms, mask: _per_response(terms, mask).mean(),
) -> Answer:
    """GRPO's objective, or with one of its three parts replaced."""

    def objective(
        new: Tensor, old: Tensor, ref: Tensor, r: Tensor, mask: Tensor, epsilon: float, beta: float
    ) -> Tensor:
        clipped = _clipped((new - old).exp(), advantages(r)[..., None], epsilon, epsilon)
        return average(clipped - beta * penalty(new, old, ref), mask)

    return objective


def _tokens(lengths: list) -> tuple[Case, Tensor]:
    """`log_prob` and `old_log_prob` of responses of these lengths, and their mask."""
    mask = length_mask(lengths)
    old = log_probs(mask.numel()).view(mask.shape) - 1
    return {"log_prob": old + numbers(*mask.shape, scale=0.3), "old_log_prob": old}, mask


def _grpo_case(lengths: list, rewards: list, epsilon: float, beta: float) -> Case:
    logs, mask = _tokens(lengths)
    logs["ref_log_prob"] = logs["old_log_prob"] + numbers(*mask.shape, scale=0.5)
    return logs | {"rewards": floats(rewards), "mask": mask, "epsilon": epsilon, "beta": beta}


def _grpo_cases() -> Iterator[Case]:
    yield _grpo_case([[1, 2]], [[1, 0]], 0.2, 0.0)
    yield _grpo_case([[2, 1]], [[0, 3]], 0.2, 0.5)
    yield _grpo_case([[3, 1, 2], [2, 2, 4]], [[1, 0, 0], [2, 5, 4]], 0.15, 2.0)
    yield Extreme(_grpo_case([[1, 2], [2, 2]], [[1, 1], [0, 1]], 0.25, 0.5))


def _equal_groups() -> Iterator[Case]:
    rewards = equal_rows()
    yield _grpo_case(torch.ones_like(rewards).long().tolist(), rewards.tolist(), 0.2, 0.0)


def _large_padding() -> Iterator[Case]:
    for name in ("log_prob", "old_log_prob"):
        case = _grpo_case([[1, 2]], [[0, 1]], 0.2, 0.5)
        yield case | {name: case[name].where(case["mask"], -100)}


def _group_cases() -> Iterator[Case]:
    yield {"rewards": floats([[1, 0, 0]])}
    yield {"rewards": floats([[1, 4], [7, 5]])}
    yield {"rewards": numbers(3, 5)}


def _ratio_cases() -> Iterator[Case]:
    for ratios, advantages in (
        ([1.25, 5], [1, -1]),
        ([0.5, 1.5, 6], [-2, 1, 3]),
        ([0.75, 0.3, 2.5, 0.95], [-1, 2, -3, 0.5]),
        ([1.5, 0.5, 7], [-0.5, -0.25, 0.5]),
    ):
        yield ratio_case(floats(ratios), log_probs(len(ratios)) - 2) | {
            "advantages": floats(advantages)
        }


def _dual_cases() -> Iterator[Case]:
    for case, settings in zip(_ratio_cases(), 2 * [(0.2, 0.28, 3.0), (0.1, 0.4, 4.0)]):
        yield case | dict(zip(("low", "high", "dual"), settings))


def _cispo_cases() -> Iterator[Case]:
    for case, cap in zip(_ratio_cases(), (2.0, 5.0, 1.5, 3.0)):
        yield case | {"cap": cap}


def _gspo_cases() -> Iterator[Case]:
    for lengths, epsilon in (([2, 3], 0.25), ([1, 4, 2], 0.02), ([5, 2, 6, 3, 1, 4, 2, 3], 0.07)):
        logs, mask = _tokens(lengths)
        yield logs | {"advantages": numbers(len(lengths)), "mask": mask, "epsilon": epsilon}


def _mean_of_ratios(new: Tensor, old: Tensor, a: Tensor, mask: Tensor, epsilon: float) -> Tensor:
    return _clipped(_per_response((new - old).exp(), mask), a, epsilon, epsilon).mean()


EXERCISES = {
    "grpo_objective": Exercise(
        grpo_objective,
        _grpo_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "mean_over_all_tokens",
                "All real tokens are averaged together, as in DAPO. GRPO first averages within "
                "each response, and then over the responses.",
                _grpo(average=lambda terms, mask: terms[mask].mean()),
            ),
            Mistake(
                "padding_included",
                "The padding enters the objective. Multiply by the mask, and divide by each "
                "response's number of real tokens.",
                _grpo(average=lambda terms, mask: terms.mean()),
            ),
            Mistake(
                "divided_by_padded_length",
                "Each response's sum is divided by T, as in Dr. GRPO. Divide by its own number of "
                "real tokens.",
                _grpo(average=lambda terms, mask: (terms * mask).mean()),
            ),
            Mistake(
                "not_scaled",
                "The advantages are centred, but not divided by the group's deviation.",
                _grpo(advantages=lambda r: r - r.mean(1, keepdim=True)),
            ),
            Mistake(
                "whole_batch",
                "All rewards are standardised together. Each row is a group, with its own mean and "
                "deviation.",
                _grpo(advantages=lambda r: group_advantages(r.view(1, -1)).view_as(r)),
            ),
            Mistake(
                "sample_deviation",
                "This is torch's default deviation. Use the one that divides by n, not by n - 1.",
                _grpo(advantages=lambda r: group_advantages(r) * (1 - 1 / r.shape[1]) ** 0.5),
            ),
            Mistake(
                "penalty_upside_down",
                "The penalty's quotient is upside down. It is the reference over the policy.",
                _grpo(penalty=lambda new, old, ref: _k3(new - ref)),
            ),
            Mistake(
                "penalty_on_old_policy",
                "The penalty uses old_log_prob, so it has no gradient. Use log_prob.",
                _grpo(penalty=lambda new, old, ref: _k3(ref - old)),
            ),
            Mistake(
                "penalty_sign_reversed",
                "This pays the policy for leaving the reference. Subtract the penalty.",
                _grpo(penalty=lambda new, old, ref: -_k3(ref - new)),
            ),
        ],
        cautions=[Caution(EQUAL_NUMBERS, _equal_groups), Caution(LARGE_PADDING, _large_padding)],
    ),
    "leave_one_out": Exercise(
        leave_one_out,
        _group_cases,
        [
            Mistake(
                "own_reward_included",
                "The baseline is the whole group's mean. Leave the response's own reward out.",
                lambda rewards: rewards - rewards.mean(1, keepdim=True),
            ),
            Mistake(
                "divided_by_n",
                "The others' sum is divided by n. There are only n - 1 of them.",
                lambda rewards: rewards - _others(rewards) / rewards.shape[1],
            ),
            Mistake(
                "baseline_returned",
                "This is the baseline. Subtract it from the reward.",
                lambda rewards: rewards - leave_one_out(rewards),
            ),
        ],
    ),
    "dual_clip_surrogate": Exercise(
        dual_clip_surrogate,
        _dual_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "no_floor",
                "A token with a negative advantage can still cost without limit. Give it a floor.",
                lambda new, old, a, low, high, c: dual_clip_surrogate(
                    new, old, a, low, high, math.inf
                ),
            ),
            Mistake(
                "floor_for_every_token",
                "The maximum is taken for positive advantages too, where it always picks the "
                "constant. Only a negative advantage gets the floor.",
                lambda new, old, a, low, high, c: (
                    _clipped((new - old).exp(), a, low, high).maximum(c * a).mean()
                ),
            ),
            Mistake(
                "symmetric",
                "The range ends at 1 + low. Its upper end is 1 + high.",
                lambda new, old, a, low, high, c: dual_clip_surrogate(new, old, a, low, low, c),
            ),
        ],
    ),
    "cispo_surrogate": Exercise(
        cispo_surrogate,
        _cispo_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "weight_carries_gradient",
                "The gradient flows through the ratio as well. The weight must be a constant.",
                lambda new, old, a, cap: (_held(new, old, cap) * a * new).mean(),
            ),
            Mistake(
                "no_log_prob",
                "This is the capped ratio times the advantage, which is flat beyond the cap. The "
                "gradient must come from a factor log_prob.",
                lambda new, old, a, cap: (_held(new, old, cap) * a).mean(),
            ),
            Mistake(
                "not_capped",
                "The weight is not cut off at the cap.",
                lambda new, old, a, cap: cispo_surrogate(new, old, a, math.inf),
            ),
        ],
    ),
    "gspo_surrogate": Exercise(
        gspo_surrogate,
        _gspo_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "product_of_ratios",
                "This is the product of the tokens' ratios. Divide its logarithm by the length.",
                lambda new, old, a, mask, e: clipped_surrogate(
                    (new * mask).sum(1), (old * mask).sum(1), a, e
                ),
            ),
            Mistake(
                "mean_of_ratios",
                "This averages the ratios. Average their logarithms, and then exponentiate.",
                _mean_of_ratios,
            ),
            Mistake(
                "padding_included",
                "The padding enters the ratio. Average over each response's real tokens only.",
                lambda new, old, a, mask, e: clipped_surrogate(new.mean(1), old.mean(1), a, e),
            ),
            Mistake(
                "divided_by_padded_length",
                "The sum is divided by T. Divide by each response's own number of real tokens.",
                lambda new, old, a, mask, e: clipped_surrogate(
                    (new * mask).mean(1), (old * mask).mean(1), a, e
                ),
            ),
        ],
    ),
}
