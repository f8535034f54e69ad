"""Lesson 17: a real language model."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ....objectives import clipped_surrogate
from ...checker.exercise import Case, Caution, Exercise, Extreme, Mistake
from ...checker.inputs import LARGE_PADDING, floats, length_mask, numbers


def left_pad(prompts: list[list[int]], pad: int) -> tuple[Tensor, Tensor]:
    """B lists of tokens -> tokens `[B, L]`, and booleans `[B, L]` that mark the real ones."""
    width = max(map(len, prompts))
    tokens = torch.tensor([[pad] * (width - len(row)) + row for row in prompts])
    return tokens, torch.arange(width, 0, -1) <= _lengths(prompts)


def token_positions(mask: Tensor) -> Tensor:
    """Booleans `[B, L]` -> integers `[B, L]`."""
    return (mask.cumsum(1) - 1) * mask


def penalised_advantages(rewards: Tensor, log_ratio: Tensor, mask: Tensor, beta: float) -> Tensor:
    """`[P, n]`, `[P, n, T]` and booleans `[P, n, T]` -> `[P, n]`."""
    return _centred(rewards - beta * (log_ratio * mask).sum(-1))


def response_loss(
    logits: Tensor,
    responses: Tensor,
    old_log_prob: Tensor,
    advantages: Tensor,
    mask: Tensor,
    epsilon: float,
) -> Tensor:
    """`[B, T + 1, words]`, `[B, T]` twice, `[B]` and booleans `[B, T]` -> a scalar."""
    log_prob = _pick(logits[:, :-1].log_softmax(-1), responses)
    return _loss(log_prob, old_log_prob, advantages, mask, epsilon)


def _lengths(prompts: list[list[int]]) -> Tensor:
    return torch.tensor([[len(row)] for row in prompts])


def _right_pad(prompts: list[list[int]], pad: int) -> tuple[Tensor, Tensor]:
    tokens, mask = left_pad([row[::-1] for row in prompts], pad)
    return tokens.flip(1), mask.flip(1)


def _centred(scores: Tensor) -> Tensor:
    return scores - scores.mean(1, keepdim=True)


def _pick(table: Tensor, responses: Tensor) -> Tensor:
    return table.gather(2, responses[..., None])[..., 0]


def _loss(new: Tensor, old: Tensor, advantages: Tensor, mask: Tensor, epsilon: float) -> Tensor:
    per_token = advantages[:, None].expand_as(new)
    return -clipped_surrogate(new[mask], old[mask], per_token[mask], epsilon)


def _pad_cases() -> Iterator[Case]:
    yield {"prompts": [[5], [6, 7, 8]], "pad": 9}
    yield {"prompts": [[4, 2], [1, 3, 1, 2], [6, 5, 4]], "pad": 7}
    yield {"prompts": [[3, 0], [9, 2, 9]], "pad": 9}
    yield Extreme(prompts=[[2, 1]], pad=0)


def _position_cases() -> Iterator[Case]:
    for rows in (
        [[0, 0, 1, 1], [1, 1, 1, 1]],
        [[0, 1, 1, 1, 0], [1, 1, 0, 0, 0], [0, 0, 0, 1, 1]],
    ):
        yield {"mask": torch.tensor(rows).bool()}


def _advantage_cases() -> Iterator[Case]:
    yield {
        "rewards": floats([[1, 4]]),
        "log_ratio": floats([[[2, 9], [1, 3]]]),
        "mask": length_mask([[1, 2]]),
        "beta": 0.5,
    }
    for lengths, beta in (([[1, 4, 2], [3, 3, 1]], 0.1), ([[5, 2], [1, 3], [4, 4]], 2.0)):
        mask = length_mask(lengths)
        rewards, log_ratio = numbers(*mask.shape[:2]), numbers(*mask.shape)
        yield {"rewards": rewards, "log_ratio": log_ratio, "mask": mask, "beta": beta}


def _loss_cases() -> Iterator[Case]:
    def case(logits: Tensor, responses: Tensor, ratios: Tensor, *others: object) -> Case:
        old = _pick(logits[:, :-1].log_softmax(-1), responses) - ratios.log()
        given = {"logits": logits, "responses": responses, "old_log_prob": old}
        return given | dict(zip(("advantages", "mask", "epsilon"), others))

    logits = floats([[[0, 1], [2, 0], [0, 3]], [[1, 1], [0, 2], [4, 0]]])
    responses, ratios = torch.tensor([[1, 0], [0, 1]]), floats([[1.1, 1.5], [1.4, 0.9]])
    yield case(logits, responses, ratios, floats([2, -1]), length_mask([2, 1]), 0.2)
    for lengths, epsilon in (([1, 4, 2], 0.1), ([5, 2, 6, 3, 1], 0.3)):
        mask = length_mask(lengths)
        logits, responses = numbers(len(mask), max(lengths) + 1, 7), torch.randint(7, mask.shape)
        ratios = (0.4 * torch.randn(mask.shape)).exp()
        yield case(logits, responses, ratios, numbers(len(mask)), mask, epsilon)
    logits, ratios = floats([[[0, 120], [0, 0]]]), floats([[1.1]])
    yield case(logits, torch.tensor([[0]]), ratios, floats([1]), length_mask([1]), 0.2)


def _large_padding() -> Iterator[Case]:
    case = next(_loss_cases())
    yield case | {"old_log_prob": case["old_log_prob"].where(case["mask"], -100)}


def _each_response_alike(
    logits: Tensor, y: Tensor, old: Tensor, a: Tensor, mask: Tensor, epsilon: float
) -> Tensor:
    rows = zip(*(x.split(1) for x in (logits, y, old, a, mask)))
    return torch.stack(
        [response_loss(lg, t, o, adv, m, epsilon) for lg, t, o, adv, m in rows]
    ).mean()


EXERCISES = {
    "left_pad": Exercise(
        left_pad,
        _pad_cases,
        [
            Mistake(
                "padded_on_the_right",
                "The padding is on the right, so the model would continue the padding. Every "
                "prompt must end in the last column.",
                _right_pad,
            ),
            Mistake(
                "mask_from_the_pad_token",
                "The mask hides every token that equals pad. But a prompt may hold that token "
                "too, since it is also the end of a text. Build the mask from the lengths.",
                lambda prompts, pad: (tokens := left_pad(prompts, pad)[0], tokens != pad),
            ),
            Mistake(
                "mask_marks_the_padding",
                "The mask is true on the padding. It should be true on the real tokens.",
                lambda prompts, pad: (left_pad(prompts, pad)[0], ~left_pad(prompts, pad)[1]),
            ),
        ],
    ),
    "token_positions": Exercise(
        token_positions,
        _position_cases,
        [
            Mistake(
                "columns_counted",
                "These are the numbers of the columns, so the padding is counted too. Count only "
                "the real tokens.",
                lambda mask: torch.arange(mask.shape[1]) * mask,
            ),
            Mistake(
                "counted_from_one",
                "The first real token has position 1. The model learnt to count from 0.",
                lambda mask: mask.cumsum(1) * mask,
            ),
            Mistake(
                "negative_on_the_padding",
                "The padding on the left gets -1, and the model has no such position. Give all "
                "padding 0.",
                lambda mask: mask.cumsum(1) - 1,
            ),
            Mistake(
                "right_padding_keeps_its_count",
                "The real tokens are right, but the padding after a response keeps the last "
                "position. Give all padding 0.",
                lambda mask: (mask.cumsum(1) - 1).clamp(min=0),
            ),
        ],
    ),
    "penalised_advantages": Exercise(
        penalised_advantages,
        _advantage_cases,
        [
            Mistake(
                "padding_included",
                "The padding is fined too. Only a response's real tokens enter its sum.",
                lambda r, logs, mask, beta: _centred(r - beta * logs.sum(-1)),
            ),
            Mistake(
                "penalty_is_a_bonus",
                "The penalty is added, which pays the policy to leave the reference. Subtract it.",
                lambda r, logs, mask, beta: penalised_advantages(r, logs, mask, -beta),
            ),
            Mistake(
                "penalty_averaged",
                "The log-ratios are averaged over the tokens. A response's probability is a "
                "product, so its log-ratio is their sum.",
                lambda r, logs, mask, beta: _centred(
                    r - beta * (logs * mask).sum(-1) / mask.sum(-1)
                ),
            ),
            Mistake(
                "penalty_after_the_baseline",
                "The baseline is the mean reward without the penalty. Subtract the penalty first, "
                "so that each group's advantages add up to 0.",
                lambda r, logs, mask, beta: _centred(r) - beta * (logs * mask).sum(-1),
            ),
            Mistake(
                "one_baseline_for_all",
                "The baseline is the mean of the whole batch. Some prompts are easier than "
                "others, so compare each response with its own row.",
                lambda r, logs, mask, beta: (s := r - beta * (logs * mask).sum(-1)) - s.mean(),
            ),
            Mistake(
                "no_baseline",
                "These are the penalised rewards. Now subtract each group's mean.",
                lambda r, logs, mask, beta: r - beta * (logs * mask).sum(-1),
            ),
        ],
    ),
    "response_loss": Exercise(
        response_loss,
        _loss_cases,
        gradients=["logits"],
        mistakes=[
            Mistake(
                "one_position_late",
                "Each token is looked up in the logits that come after it. The first row of "
                "logits predicts the first token, so it is the last row that must go.",
                lambda logits, y, *rest: _loss(_pick(logits[:, 1:].log_softmax(-1), y), *rest),
            ),
            Mistake(
                "logits_as_log_probabilities",
                "The logits are used as if they were log-probabilities. Normalise them first.",
                lambda logits, y, *rest: _loss(_pick(logits, y), *rest),
            ),
            Mistake(
                "padding_included",
                "The padding enters the mean. Nobody drew it, so leave it out.",
                lambda logits, y, old, a, mask, e: response_loss(logits, y, old, a, mask | True, e),
            ),
            Mistake(
                "divided_by_padded_length",
                "The padding's terms are 0, but they still count in the mean. Divide by the "
                "number of real tokens.",
                lambda logits, y, old, a, mask, e: (
                    response_loss(logits, y, old, a, mask, e) * mask.float().mean()
                ),
            ),
            Mistake(
                "mean_of_each_response",
                "This is GRPO's mean of each response's own mean. Here every real token of the "
                "batch counts alike.",
                _each_response_alike,
            ),
        ],
        cautions=[Caution(LARGE_PADDING, _large_padding)],
    ),
}
