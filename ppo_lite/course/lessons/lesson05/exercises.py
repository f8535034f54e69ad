"""Lesson 05: the clipped surrogate."""

from collections.abc import Callable, Iterator
from itertools import cycle

import torch
from torch import Tensor

from ....objectives import clipped_surrogate
from ...checker.exercise import Answer, Case, Exercise, Mistake
from ...checker.inputs import (
    floats,
    log_probs,
    logit_batches,
    numbers,
    ratio_case,
)


def clip_fraction(ratio: Tensor, epsilon: float) -> Tensor:
    """`[B]` -> scalar."""
    return ((ratio - 1).abs() > epsilon).float().mean()


def with_entropy_bonus(surrogate: Tensor, logits: Tensor, coef: float) -> Tensor:
    """Scalar, `[B, A]` -> scalar."""
    log_probs = logits.log_softmax(-1)
    return surrogate - coef * (log_probs.exp() * log_probs).sum(-1).mean()


def linear_schedule(start: float, end: float, progress: float) -> float:
    return start + (end - start) * min(progress, 1.0)


def _around_the_corners(epsilon: float) -> Tensor:
    """Ratios `[11]` on both sides of both corners, and never on one: gradients differ there."""
    near = [1 + side * epsilon + offset for side in (-1, 1) for offset in (-0.004, 0.004)]
    return floats([*near, 0.02, 0.3, 0.97, 1, 1.02, 2.5, 30])


def _clip_cases() -> Iterator[Case]:
    small = (([1, 1], [5, 3]), ([1.5], [1]), ([0.5], [1]), ([1.5], [-1]), ([0.5], [-1]))
    for ratios, advantages in (*small, ([0.5, 1.5], [-1, -1])):
        case = ratio_case(floats(ratios), -torch.ones(len(ratios)))
        yield case | {"advantages": floats(advantages), "epsilon": 0.2}
    for epsilon in (0.1, 0.2, 0.45):
        both_signs = _around_the_corners(epsilon).repeat(2)
        sizes = numbers(22).abs() + 0.5
        yield ratio_case(both_signs, log_probs(22) - 3.5) | {
            "advantages": torch.cat([sizes[:11], -sizes[11:]]),
            "epsilon": epsilon,
        }


def _fraction_cases() -> Iterator[Case]:
    yield {"ratio": floats([0.5, 1, 1.1, 1.5]), "epsilon": 0.2}
    yield {"ratio": floats([1]), "epsilon": 0.2}
    for epsilon in (0.1, 0.2, 0.45):
        ratio = _around_the_corners(epsilon)
        # Unequal repeats, so that errors at different corners cannot cancel.
        yield {"ratio": ratio[:4], "epsilon": epsilon}
        yield {
            "ratio": ratio.repeat_interleave(floats([1, 2, 4, 8, *[1] * 7]).long()),
            "epsilon": epsilon,
        }


def _entropy_cases() -> Iterator[Case]:
    for logits, coef in zip(logit_batches(), cycle((0.5, 1.0, 0.01, 2.0))):
        yield {"surrogate": numbers(1)[0], "logits": logits, "coef": coef}


def _schedule_cases() -> Iterator[Case]:
    for start, end in ((0.2, 0.0), (0.3, 0.1), (-1.0, 5.0)):
        for progress in (0.25, 0.0, 0.9, 1.0, 1.05, 3.0):
            yield {"start": start, "end": end, "progress": progress}


def _per_sample(term: Callable[[Tensor, Tensor, Tensor, float], Tensor]) -> Answer:
    """A surrogate from a term of the ratio, the clipped ratio, the advantages and epsilon."""

    def surrogate(new: Tensor, old: Tensor, advantages: Tensor, epsilon: float) -> Tensor:
        ratio = (new - old).exp()
        return term(ratio, ratio.clamp(1 - epsilon, 1 + epsilon), advantages, epsilon).mean()

    return surrogate


EXERCISES = {
    "clipped_surrogate": Exercise(
        clipped_surrogate,
        _clip_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "minimum_before_advantage",
                "The minimum is taken between the ratios, before the advantage comes in. "
                "A negative advantage reverses which of the two is the pessimistic one.",
                _per_sample(lambda r, c, adv, eps: torch.minimum(r, c) * adv),
            ),
            Mistake(
                "no_minimum",
                "The ratio is clipped but the minimum is missing, so a sample that has moved "
                "the wrong way gets no gradient to bring it back.",
                _per_sample(lambda r, c, adv, eps: c * adv),
            ),
            Mistake(
                "product_clipped",
                "The product of ratio and advantage is clipped. Only the ratio should be.",
                _per_sample(
                    lambda r, c, adv, eps: torch.minimum(r * adv, (r * adv).clamp(1 - eps, 1 + eps))
                ),
            ),
            Mistake(
                "product_clipped_no_minimum",
                "The product of ratio and advantage is clipped. Only the ratio should be, "
                "and the minimum is missing too.",
                _per_sample(lambda r, c, adv, eps: (r * adv).clamp(1 - eps, 1 + eps)),
            ),
            Mistake(
                "maximum",
                "This takes the more optimistic of the two terms. A maximum belongs only "
                "with a loss, where both terms are negated.",
                _per_sample(lambda r, c, adv, eps: torch.maximum(r * adv, c * adv)),
            ),
            Mistake(
                "minimum_of_means",
                "The minimum is taken after averaging. Each sample needs its own.",
                _per_sample(
                    lambda r, c, adv, eps: torch.minimum((r * adv).mean(), (c * adv).mean())
                ),
            ),
            Mistake(
                "range_around_zero",
                "The ratio is clipped to a range around 0. An unchanged policy has ratio 1.",
                _per_sample(
                    lambda r, c, adv, eps: torch.minimum(r * adv, r.clamp(-eps, eps) * adv)
                ),
            ),
            Mistake(
                "loss_not_objective",
                "The sign is reversed. This function returns an objective to maximise.",
                lambda *arguments: -clipped_surrogate(*arguments),
            ),
        ],
    ),
    "clip_fraction": Exercise(
        clip_fraction,
        _fraction_cases,
        [
            Mistake(
                "upper_side_only",
                "Only ratios above the range are counted. They can leave it downwards too.",
                lambda ratio, eps: (ratio > 1 + eps).float().mean(),
            ),
            Mistake(
                "always_zero",
                "The result is always 0. A ratio is outside if it is below the range or above it: "
                "it is never both.",
                lambda ratio, eps: ((ratio < 1 - eps) & (ratio > 1 + eps)).float().mean(),
            ),
            Mistake(
                "inside_not_outside",
                "This is the share inside the range.",
                lambda ratio, eps: 1 - clip_fraction(ratio, eps),
            ),
            Mistake(
                "distance_from_zero",
                "The ratio itself is compared with epsilon. What matters is its distance from 1.",
                lambda ratio, eps: (ratio > eps).float().mean(),
            ),
        ],
    ),
    "with_entropy_bonus": Exercise(
        with_entropy_bonus,
        _entropy_cases,
        gradients=["surrogate", "logits"],
        mistakes=[
            Mistake(
                "entropy_sign_reversed",
                "Entropy lowers this objective, so the policy would become certain sooner. "
                "Entropy is never negative here, and it is a bonus.",
                lambda gain, logits, coef: with_entropy_bonus(gain, logits, -coef),
            ),
            Mistake(
                "logits_not_normalised",
                "You use raw logits. They become log-probabilities only once normalised.",
                lambda gain, logits, coef: (
                    gain - coef * (logits.softmax(-1) * logits).sum(-1).mean()
                ),
            ),
            Mistake(
                "entropy_summed",
                "The entropy is summed over the batch. Average it, like the surrogate.",
                lambda gain, logits, coef: with_entropy_bonus(gain, logits, coef * len(logits)),
            ),
            Mistake(
                "mean_over_actions",
                "The probabilities already add up to 1, so a mean over actions divides too much.",
                lambda gain, logits, coef: with_entropy_bonus(gain, logits, coef / logits.shape[1]),
            ),
        ],
    ),
    "linear_schedule": Exercise(
        linear_schedule,
        _schedule_cases,
        [
            Mistake(
                "overshoots",
                "Past a progress of 1 the value keeps going, and an epsilon would turn negative.",
                lambda start, end, progress: start + (end - start) * progress,
            ),
            Mistake(
                "only_falls",
                "The result is kept from falling below end, but a schedule may also rise. "
                "Cap the progress instead.",
                lambda start, end, progress: max(end, start + (end - start) * progress),
            ),
            Mistake(
                "cap_is_a_floor",
                "The progress is raised to at least 1. It should be held to at most 1.",
                lambda start, end, progress: start + (end - start) * max(progress, 1),
            ),
            Mistake(
                "end_is_added",
                "end is added to start. The distance to cover is the difference between them.",
                lambda start, end, progress: linear_schedule(start, start + end, progress),
            ),
        ],
    ),
}
