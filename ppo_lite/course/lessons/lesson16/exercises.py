"""Lesson 16: when the actor is not the learner."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ....objectives import clipped_surrogate
from ...checker.exercise import Case, Caution, Exercise, Extreme, Mistake
from ...checker.inputs import floats, length_mask, log_probs, numbers


def sampler_probs(logits: Tensor, temperature: float, top_k: int) -> Tensor:
    """`[B, words]` -> probabilities of the same shape."""
    return (logits / temperature).where(_kept(logits, top_k), -math.inf).softmax(-1)


def decoupled_surrogate(
    log_prob: Tensor,
    old_log_prob: Tensor,
    sampler_log_prob: Tensor,
    advantages: Tensor,
    epsilon: float,
    cap: float,
) -> Tensor:
    """Four `[B, T]` tensors -> a scalar."""
    weights = _capped(old_log_prob - sampler_log_prob, cap)
    return clipped_surrogate(log_prob, old_log_prob, weights * advantages, epsilon)


def response_weights(
    old_log_prob: Tensor, sampler_log_prob: Tensor, mask: Tensor, cap: float
) -> Tensor:
    """`[B, T]` twice, and booleans `[B, T]` -> `[B]`."""
    return _capped(((old_log_prob - sampler_log_prob) * mask).sum(1), cap)


def effective_share(weights: Tensor) -> Tensor:
    """`[B]` -> a scalar."""
    scaled = weights / weights.max()
    return scaled.mean().square() / scaled.square().mean()


def _kept(logits: Tensor, top_k: int) -> Tensor:
    return logits >= logits.topk(top_k).values[:, -1:]


def _capped(log_weights: Tensor, cap: float) -> Tensor:
    return log_weights.exp().clamp(max=cap)


def _sampler_cases() -> Iterator[Case]:
    yield {"logits": floats([[1, 3, 0]]), "temperature": 2.0, "top_k": 2}
    yield {"logits": floats([[-1, -2, -4], [0, 5, 6]]), "temperature": 0.5, "top_k": 2}
    for words, temperature, top_k in ((4, 1.5, 4), (7, 0.8, 3), (5, 1.0, 1)):
        logits = torch.rand(3, words).argsort() / 2 - 1
        yield {"logits": logits, "temperature": temperature, "top_k": top_k}


def _surrogate_cases() -> Iterator[Case]:
    def case(ratios: Tensor, weights: Tensor, advantages: Tensor, *settings: float) -> Case:
        old = torch.full_like(ratios, -3)
        logs = {"log_prob": old + ratios.log(), "old_log_prob": old}
        logs |= {"sampler_log_prob": old - weights.log(), "advantages": advantages}
        return logs | dict(zip(("epsilon", "cap"), settings))

    yield case(floats([[1.1, 1.5]]), floats([[4, 0.25]]), floats([[1, 2]]), 0.2, 2.0)
    yield case(floats([[0.5, 1.5]]), floats([[3, 0.5]]), floats([[-1, -2]]), 0.3, math.inf)
    for shape, cap in (((2, 3), 1.5), ((5, 7), 3.0)):
        ratios, weights = (0.4 * torch.randn(shape)).exp(), torch.randn(shape).exp()
        yield case(ratios, weights, numbers(*shape), 0.1, cap)


def _weight_cases() -> Iterator[Case]:
    yield {
        "old_log_prob": floats([[0.6, 0.2, 0.9], [0.8, 0.6, 0.5]]).log(),
        "sampler_log_prob": floats([[0.2, 0.8, 0.1], [0.4, 0.2, 0.5]]).log(),
        "mask": torch.tensor([[True, True, False], [True, True, True]]),
        "cap": 2.0,
    }
    for lengths, cap in (([1, 4, 2], math.inf), ([5, 2, 6, 3], 1.5)):
        old, sampler = log_probs(2 * len(lengths) * max(lengths)).view(2, len(lengths), -1)
        mask = length_mask(lengths)
        yield {"old_log_prob": old, "sampler_log_prob": sampler, "mask": mask, "cap": cap}
    yield Extreme(
        old_log_prob=floats([[-60, -60, -60]]),
        sampler_log_prob=floats([[-60, -60, -59]]),
        mask=torch.ones(1, 3, dtype=torch.bool),
        cap=2.0,
    )


def _share_cases() -> Iterator[Case]:
    yield {"weights": floats([1, 3])}
    yield {"weights": floats([0, 0, 5, 0])}
    yield {"weights": numbers(9).abs()}


EXERCISES = {
    "sampler_probs": Exercise(
        sampler_probs,
        _sampler_cases,
        [
            Mistake(
                "multiplied_by_temperature",
                "The logits are multiplied by the temperature. A higher one should make the "
                "probabilities more alike, so divide.",
                lambda logits, t, k: sampler_probs(logits, 1 / t, k),
            ),
            Mistake(
                "not_renormalised",
                "The other tokens are cut, but their probability is lost. The kept tokens must "
                "share it, so that each row adds up to 1.",
                lambda logits, t, k: (logits / t).softmax(-1) * _kept(logits, k),
            ),
            Mistake(
                "logits_set_to_zero",
                "The other tokens get a logit of 0, which is still a chance. Use minus infinity.",
                lambda logits, t, k: (logits * _kept(logits, k) / t).softmax(-1),
            ),
        ],
    ),
    "decoupled_surrogate": Exercise(
        decoupled_surrogate,
        _surrogate_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "no_weight",
                "The sampler plays no part, so this is the method that recomputes. Multiply each "
                "token's term by its weight.",
                lambda new, old, mu, a, e, cap: clipped_surrogate(new, old, a, e),
            ),
            Mistake(
                "weight_upside_down",
                "The weight is upside down. The policy that acted belongs in the denominator.",
                lambda new, old, mu, a, e, cap: clipped_surrogate(
                    new, old, _capped(mu - old, cap) * a, e
                ),
            ),
            Mistake(
                "clipped_around_sampler",
                "The clipped ratio compares with the sampler. The weight already does that. "
                "Clip the ratio to the old policy.",
                lambda new, old, mu, a, e, cap: clipped_surrogate(
                    new, mu, _capped(old - mu, cap) * a, e
                ),
            ),
            Mistake(
                "weight_from_live_policy",
                "The weight uses log_prob, so this update's movement is counted twice. It should "
                "compare the old policy with the sampler.",
                lambda new, old, mu, a, e, cap: clipped_surrogate(
                    new, old, _capped(new - mu, cap) * a, e
                ),
            ),
            Mistake(
                "capped_from_below",
                "Small weights are raised as well. Only a large weight is dangerous, so cap it "
                "from above alone.",
                lambda new, old, mu, a, e, cap: clipped_surrogate(
                    new, old, _capped(old - mu, cap).clamp(min=1 / cap) * a, e
                ),
            ),
        ],
    ),
    "response_weights": Exercise(
        response_weights,
        _weight_cases,
        [
            Mistake(
                "padding_included",
                "The padding enters the weight. Nobody drew it, so it must count as a factor of 1.",
                lambda old, mu, mask, cap: _capped((old - mu).sum(1), cap),
            ),
            Mistake(
                "padding_wipes_out",
                "The padding counts as a factor of 0, and wipes out the weight of a short "
                "response. Mask the logarithms, where 0 stands for a factor of 1.",
                lambda old, mu, mask, cap: ((old - mu).exp() * mask).prod(1).clamp(max=cap),
            ),
            Mistake(
                "tokens_capped",
                "Each token's weight is capped before the product. Cap the product.",
                lambda old, mu, mask, cap: _capped((old - mu) * mask, cap).prod(1),
            ),
            Mistake(
                "geometric_mean",
                "The logarithms are averaged over the tokens. A response's probability is a "
                "product, so add them up.",
                lambda old, mu, mask, cap: _capped(((old - mu) * mask).sum(1) / mask.sum(1), cap),
            ),
            Mistake(
                "underflow",
                "Right on paper, but both probabilities of a long response round to 0. Subtract "
                "the logarithms before you take the exponential.",
                lambda old, mu, mask, cap: (
                    (old * mask).sum(1).exp() / (mu * mask).sum(1).exp()
                ).clamp(max=cap),
            ),
        ],
    ),
    "effective_share": Exercise(
        effective_share,
        _share_cases,
        [
            Mistake(
                "number_of_samples",
                "This is the effective number of samples. Divide it by the size of the batch.",
                lambda weights: len(weights) * effective_share(weights),
            ),
            Mistake(
                "upside_down",
                "The quotient is upside down. Uneven weights should give less than 1.",
                lambda weights: 1 / effective_share(weights),
            ),
            Mistake(
                "mean_not_squared",
                "Square the mean in the numerator. Doubling all weights must change nothing.",
                lambda weights: weights.mean() / weights.square().mean(),
            ),
        ],
        cautions=[
            Caution(
                "the square of a weight such as 1e-30 rounds to 0, which gives 0 / 0. "
                "Divide the weights by the largest first.",
                lambda: ({"weights": size * floats([1, 3])} for size in (1e-30, 1e30)),
            )
        ],
    ),
}
