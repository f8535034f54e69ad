"""Lesson 03: reusing a batch."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from ....objectives import unclipped_surrogate
from ...checker.exercise import Answer, Case, Exercise, Facts, Mistake, Unusable
from ...checker.inputs import RATIO_OF_LOGS, floats, log_probs, numbers, surrogate_cases


def importance_estimate(outcomes: Tensor, new_prob: Tensor, old_prob: Tensor) -> Tensor:
    """`[B]` three times -> scalar."""
    return (new_prob / old_prob * outcomes).mean()


def probability_ratio(log_prob: Tensor, old_log_prob: Tensor) -> Tensor:
    """`[B]` twice -> `[B]`."""
    return (log_prob - old_log_prob.detach()).exp()


def minibatch_indices(batch_size: int, minibatch_size: int) -> list[Tensor]:
    """One epoch: index tensors `[M]`, the last of which may be shorter."""
    return list(torch.randperm(batch_size).split(minibatch_size))


def _importance_cases() -> Iterator[Case]:
    yield {
        "outcomes": floats([4, 1]),
        "new_prob": floats([0.8, 0.1]),
        "old_prob": floats([0.4, 0.5]),
    }
    for size in (1, 3, 20):
        yield {
            "outcomes": numbers(size),
            "new_prob": log_probs(size).exp(),
            "old_prob": log_probs(size).exp(),
        }


def _surrogate_cases() -> Iterator[Case]:
    yield from surrogate_cases()
    yield {
        "log_prob": floats([-200, -1]),
        "old_log_prob": floats([-201, -1]),
        "advantages": floats([1, 2]),
    }


def _ratio_cases() -> Iterator[Case]:
    for case in _surrogate_cases():
        yield {"log_prob": case["log_prob"], "old_log_prob": case["old_log_prob"]}


def _index_cases() -> Iterator[Case]:
    for batch_size, minibatch_size in ((4, 2), (4, 3), (3, 3), (1, 1), (12, 4), (50, 8), (9, 1)):
        yield {"batch_size": batch_size, "minibatch_size": minibatch_size}


def _observe_indices(answer: Answer, case: Case) -> Facts:
    """The order is random, so look at what must hold for any order, over several epochs."""
    epochs = []
    for _ in range(12):
        result = answer(*case.values())
        if result is None:
            raise Unusable("It returns None. Is the return statement missing?")
        parts = [torch.as_tensor(part) for part in result]
        if not parts or any(part.ndim != 1 or part.is_floating_point() for part in parts):
            raise Unusable("It should return a list of one-dimensional tensors of integers.")
        epochs.append(parts)

    size = case["batch_size"]
    orders = [torch.cat(parts).tolist() for parts in epochs]
    met = {pair for parts in epochs for part in parts for pair in product(part.tolist(), repeat=2)}
    return {
        "the list of minibatch sizes": [len(part) for part in epochs[0]],
        "whether every index appears exactly once": all(
            sorted(order) == list(range(size)) for order in orders
        ),
        # A fair shuffle soon brings most pairs together. Only asked where that is all but certain.
        "whether each call mixes the samples afresh": len(met) > 0.6 * size**2 or size < 12,
    }


EXERCISES = {
    "importance_estimate": Exercise(
        importance_estimate,
        _importance_cases,
        [
            Mistake(
                "not_reweighted",
                "This is the plain average, which estimates the mean under the old policy.",
                lambda outcomes, new, old: outcomes.mean(),
            ),
            Mistake(
                "ratio_upside_down",
                "The weights are upside down. A sample that the new policy likes more than "
                "the old one did should count for more.",
                lambda outcomes, new, old: importance_estimate(outcomes, old, new),
            ),
            Mistake(
                "old_probability_ignored",
                "You weight by the new probability alone. The samples already come in "
                "proportion to the old one, and that has to be undone.",
                lambda outcomes, new, old: (new * outcomes).mean(),
            ),
            Mistake(
                "samples_taken_for_all_actions",
                "This is the sum over all actions in equation (1). But these are samples: "
                "drawing them has already weighted each by its old probability.",
                lambda outcomes, new, old: (new * outcomes).sum(),
            ),
            Mistake(
                "self_normalised",
                "You divide by the total weight. That is a known variant, but it is biased: "
                "divide by the number of samples.",
                lambda outcomes, new, old: (new / old * outcomes).sum() / (new / old).sum(),
            ),
        ],
    ),
    "probability_ratio": Exercise(
        probability_ratio,
        _ratio_cases,
        gradients=["log_prob", "old_log_prob"],
        mistakes=[
            Mistake(
                "ratio_of_logs",
                RATIO_OF_LOGS,
                lambda new, old: new / old.detach(),
            ),
            Mistake(
                "log_ratio",
                "This is the logarithm of the ratio, not yet the ratio.",
                lambda new, old: new - old.detach(),
            ),
            Mistake(
                "ratio_upside_down",
                "This is old over new. The new policy goes on top.",
                lambda new, old: 1 / probability_ratio(new, old),
            ),
            Mistake(
                "old_carries_gradient",
                "The value is right, but gradient flows into old_log_prob. The old policy "
                "is a record of the past, and must be a constant.",
                lambda new, old: (new - old).exp(),
            ),
        ],
    ),
    "unclipped_surrogate": Exercise(
        unclipped_surrogate,
        _surrogate_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "loss_not_objective",
                "The sign is reversed. This function returns an objective to maximise.",
                lambda new, old, adv: -unclipped_surrogate(new, old, adv),
            ),
            Mistake(
                "log_prob_not_ratio",
                "This is lesson 02's objective: the old policy plays no part.",
                lambda new, old, adv: (new * adv).mean(),
            ),
            Mistake(
                "ratio_of_logs",
                RATIO_OF_LOGS,
                lambda new, old, adv: (new / old * adv).mean(),
            ),
        ],
    ),
    "minibatch_indices": Exercise(
        minibatch_indices,
        _index_cases,
        observe=_observe_indices,
        mistakes=[
            Mistake(
                "not_shuffled",
                "The same samples always end up together. Shuffle them afresh in each call, "
                "before you cut them into minibatches.",
                lambda size, part: list(torch.arange(size).split(part)),
            ),
            Mistake(
                "drawn_with_replacement",
                "Some samples are drawn twice and others never. An epoch uses each one once.",
                lambda size, part: list(torch.randint(size, (size,)).split(part)),
            ),
            Mistake(
                "shuffled_for_each_minibatch",
                "Each minibatch is drawn afresh, so some samples come twice and others never. "
                "Shuffle once, and cut up that one order.",
                lambda size, part: [
                    torch.randperm(size)[i : i + part] for i in range(0, size, part)
                ],
            ),
            Mistake(
                "remainder_dropped",
                "When M does not divide the batch, the samples left over are lost.",
                lambda size, part: minibatch_indices(size, part)[: size // part],
            ),
            Mistake(
                "empty_minibatch",
                "When M divides the batch, there is an empty minibatch at the end.",
                lambda size, part: list(
                    torch.randperm(size).tensor_split(list(range(part, size + 1, part)))
                ),
            ),
            Mistake(
                "count_for_size",
                "minibatch_size is used as the number of minibatches. It is the size of each.",
                lambda size, part: list(torch.randperm(size).chunk(part)),
            ),
        ],
    ),
}
