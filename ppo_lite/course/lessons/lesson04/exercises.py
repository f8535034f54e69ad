"""Lesson 04: the KL-penalty surrogate."""

from collections.abc import Callable, Iterator
from itertools import cycle

import torch
from torch import Tensor
from torch.distributions import Categorical, kl_divergence

from ....objectives import adapt_beta, kl_penalty_surrogate, unclipped_surrogate
from ...checker.exercise import Answer, Case, Exercise, Mistake
from ...checker.inputs import (
    floats,
    logit_batches,
    numbers,
    surrogate_cases,
)


def categorical_kl(old_logits: Tensor, logits: Tensor) -> Tensor:
    """`[B, A]` twice -> `[B]`."""
    old, new = old_logits.log_softmax(-1), logits.log_softmax(-1)
    return (old.exp() * (old - new)).sum(-1)


def kl_estimates(log_prob: Tensor, old_log_prob: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`[B]` twice -> k1, k2 and k3, each `[B]`."""
    log_ratio = log_prob - old_log_prob
    return -log_ratio, 0.5 * log_ratio**2, log_ratio.expm1() - log_ratio


def _kl_cases() -> Iterator[Case]:
    for old_logits in logit_batches():
        yield {"old_logits": old_logits, "logits": numbers(*old_logits.shape)}
    yield {"old_logits": floats([[0, 1, 2]]), "logits": floats([[5, 6, 7]])}
    yield {"old_logits": floats([[0, 1]]), "logits": floats([[200, 0]])}


def _estimate_cases() -> Iterator[Case]:
    for case in surrogate_cases():
        yield {"log_prob": case["log_prob"], "old_log_prob": case["old_log_prob"]}


def _penalty_cases() -> Iterator[Case]:
    for case, beta in zip(surrogate_cases(), cycle((3.0, 0.5, 1.0, 0.0, 20.0))):
        yield case | {
            "kl": (0.1 + torch.rand(len(case["advantages"]))).round(decimals=1),
            "beta": beta,
        }


def _beta_cases() -> Iterator[Case]:
    # Close to both thresholds from both sides, but never on one, where rounding would decide.
    for beta, target in ((1.0, 0.01), (0.3, 0.2), (600.0, 0.003), (0.001, 0.05)):
        for multiple in (3, 0.2, 1, 0.66, 0.675, 1.49, 1.51, 0, 100):
            yield {"beta": beta, "kl": round(multiple * target, 8), "target": target}


def _padded_logs(logits: Tensor) -> Tensor:
    return (logits.softmax(-1) + 1e-8).log()


def _estimates_with(index: int, term: Callable[[Tensor], Tensor]) -> Answer:
    """The three estimates, with one of them replaced by a term of the log-ratio."""

    def estimates(new: Tensor, old: Tensor) -> tuple[Tensor, ...]:
        right = kl_estimates(new, old)
        return (*right[:index], term(new - old), *right[index + 1 :])

    return estimates


EXERCISES = {
    "categorical_kl": Exercise(
        categorical_kl,
        _kl_cases,
        gradients=["logits"],
        mistakes=[
            Mistake(
                "direction_reversed",
                "This is KL(new || old). The average should be under the old policy.",
                lambda old, new: categorical_kl(new, old),
            ),
            Mistake(
                "weighted_by_new",
                "The terms are weighted by the new probabilities. Average under the old policy.",
                lambda old, new: -categorical_kl(new, old),
            ),
            Mistake(
                "unweighted_mean",
                "Every action counts the same here. Weight each by its old probability.",
                lambda old, new: (old.log_softmax(-1) - new.log_softmax(-1)).mean(-1),
                lambda old, new: (old.log_softmax(-1) - new.log_softmax(-1)).sum(-1),
            ),
            Mistake(
                "weighted_by_logs",
                "The terms are weighted by the old log-probabilities, not by the probabilities.",
                lambda old, new: (
                    old.log_softmax(-1) * (old.log_softmax(-1) - new.log_softmax(-1))
                ).sum(-1),
            ),
            Mistake(
                "cross_entropy",
                "This is the cross-entropy, which is not 0 for equal policies. A term is missing.",
                lambda old, new: -(old.softmax(-1) * new.log_softmax(-1)).sum(-1),
            ),
            Mistake(
                "logits_not_normalised",
                "You subtract raw logits. They become log-probabilities only once normalised.",
                lambda old, new: (old.softmax(-1) * (old - new)).sum(-1),
            ),
            Mistake(
                "probabilities_as_logits",
                "The softmax is applied twice: probabilities went in where logits were expected.",
                lambda old, new: categorical_kl(old.softmax(-1), new.softmax(-1)),
            ),
            Mistake(
                "padded_log",
                "A small number inside the log keeps it finite, but makes it wrong for a tiny "
                "probability. Get the log-probabilities straight from the logits.",
                lambda old, new: (old.softmax(-1) * (_padded_logs(old) - _padded_logs(new))).sum(
                    -1
                ),
            ),
            Mistake(
                "library_kl",
                "Right on paper, but PyTorch's kl_divergence returns infinity once a new "
                "probability rounds to 0. Write the sum yourself, from log-probabilities.",
                lambda old, new: kl_divergence(Categorical(logits=old), Categorical(logits=new)),
            ),
        ],
    ),
    "kl_penalty_surrogate": Exercise(
        kl_penalty_surrogate,
        _penalty_cases,
        gradients=["log_prob", "kl"],
        mistakes=[
            Mistake(
                "penalty_is_a_bonus",
                "The KL raises this objective, so the policy would be paid for moving away.",
                lambda new, old, adv, kl, beta: kl_penalty_surrogate(new, old, adv, kl, -beta),
            ),
            Mistake(
                "loss_not_objective",
                "The sign is reversed. This function returns an objective to maximise.",
                lambda *arguments: -kl_penalty_surrogate(*arguments),
            ),
            Mistake(
                "penalty_detached",
                "The value is right, but the KL carries no gradient, so it holds nothing back.",
                lambda new, old, adv, kl, beta: kl_penalty_surrogate(
                    new, old, adv, kl.detach(), beta
                ),
            ),
            Mistake(
                "penalty_inside_ratio",
                "The ratio multiplies the penalty too. It should weight only the advantage.",
                lambda new, old, adv, kl, beta: unclipped_surrogate(new, old, adv - beta * kl),
            ),
        ],
    ),
    "adapt_beta": Exercise(
        adapt_beta,
        _beta_cases,
        [
            Mistake(
                "rule_reversed",
                "The rule works backwards. A step that was too long calls for a stronger penalty.",
                lambda beta, kl, target: beta**2 / adapt_beta(beta, kl, target),
            ),
            Mistake(
                "no_dead_band",
                "beta changes even when the KL is close to the target. Leave it alone there.",
                lambda beta, kl, target: (
                    beta if kl == target else beta * 2 if kl > target else beta / 2
                ),
                lambda beta, kl, target: beta / 2 if kl < target else beta * 2,
                lambda beta, kl, target: beta * 2 if kl > target else beta / 2,
            ),
            Mistake(
                "lower_threshold_halved",
                "The lower threshold is half the target. It should be the target divided by 1.5.",
                lambda beta, kl, target: (
                    beta if target / 2 <= kl < target else adapt_beta(beta, kl, target)
                ),
            ),
            Mistake(
                "floor_division",
                "// rounds down, so a small beta becomes 0 and stays there. Divide with /.",
                lambda beta, kl, target: (
                    beta // 2 if kl < target / 1.5 else adapt_beta(beta, kl, target)
                ),
            ),
        ],
    ),
    "kl_estimates": Exercise(
        kl_estimates,
        _estimate_cases,
        [
            Mistake(
                "k1_sign",
                "k1 has the wrong sign. It is positive for an action that became less likely.",
                _estimates_with(0, lambda y: y),
            ),
            Mistake(
                "k2_without_half",
                "k2 is twice as large as it should be.",
                _estimates_with(1, lambda y: y**2),
            ),
            Mistake(
                "k3_without_one",
                "k3 is too large by 1. It should be 0 when the ratio is 1.",
                _estimates_with(2, lambda y: y.exp() - y),
            ),
            Mistake(
                "k3_sign",
                "k3 can come out negative here, which it never should. Check the sign of its log.",
                _estimates_with(2, lambda y: y.exp() - 1 + y),
            ),
        ],
    ),
}
