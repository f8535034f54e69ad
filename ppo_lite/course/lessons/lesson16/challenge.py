"""Lesson 16's challenge: find a sampler's temperature and top-k from the tokens that it draws."""

from typing import Any

import torch

from ...checker.exercise import Answer, Failure, Judge, Unusable
from .exercises import sampler_probs

POSITIONS, WORDS, TOLERANCE = 5000, 20, 0.02
SAMPLERS = (1.0, 20), (0.37, 20), (2.6, 20), (1.0, 3), (0.62, 2), (1.9, 5), (1.35, 12), (0.83, 7)


def _settings(result: Any) -> tuple[float, int]:
    try:
        temperature, top_k = map(float, result)
    except (TypeError, ValueError, RuntimeError):
        raise Unusable(
            f"It must return (temperature, top_k). It returned {result!r:.60}."
        ) from None
    if not (0.01 <= temperature <= 100 and top_k in range(1, WORDS + 1)):
        raise Unusable(
            f"It returned a temperature of {temperature:g} and a top_k of {top_k:g}. The first "
            f"must lie between 0.01 and 100, and the second be a whole number from 1 to {WORDS}."
        )
    return temperature, int(top_k)


def _judge(answer: Answer) -> Failure | str:
    errors, lines = [], []
    for number, truth in enumerate(SAMPLERS, 1):
        logits, fresh = 1.5 * torch.randn(2, POSITIONS, WORDS)
        tokens = torch.multinomial(sampler_probs(logits, *truth), 1)[:, 0]
        guess = _settings(answer(logits, tokens))
        difference = sampler_probs(fresh, *guess) - sampler_probs(fresh, *truth)
        errors.append(float(difference.abs().sum(1).mean() / 2))
        lines.append(
            f"Sampler {number}: you said temperature {guess[0]:.2f} and top-{guess[1]}, "
            f"which misplaces {errors[-1]:.1%}."
        )
    if max(errors) >= TOLERANCE:
        missed = sum(error >= TOLERANCE for error in errors)
        advice = f"It misplaces {TOLERANCE:.0%} or more for {missed} of the {len(errors)} samplers."
        return Failure("settings_missed", advice, "\n".join(lines))
    return f"For all {len(errors)} samplers, it misplaces at most {max(errors):.1%}."


JUDGES: dict[str, Judge] = {"unmask_sampler": _judge}
