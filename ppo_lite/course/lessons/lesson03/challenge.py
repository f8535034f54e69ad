"""Lesson 03's challenge: from one batch of walks in fog to a nearly best policy."""

from typing import Any

import torch
from torch import Tensor

from ...checker.exercise import Answer, Failure, Judge, Unusable
from ...worlds.cliff import Cliff, make_cliff

WALKS, NEEDED = 20_000, 0.75
COASTS: dict[str, tuple[dict[str, Any], tuple[float, float, float]]] = {  # with their old goats
    "narrow": ({"grass": (0, 3), "length": 6, "fall": -4}, (0.25, 0.35, 0.4)),
    "windy": ({"grass": (0, 2, 3), "length": 6, "fall": -20, "gust": 0.4}, (0.3, 0.35, 0.35)),
    "wide": ({"grass": (0, 0, 1, 4), "length": 6, "fall": -2}, (0.35, 0.35, 0.3)),
    "long": ({"grass": (0, 1, 3), "length": 7}, (0.4, 0.35, 0.25)),
}


def judge_best_in_fog(answer: Answer) -> Failure | str:
    grid = torch.tensor([(i, 20 - i - j, j) for i in range(21) for j in range(21 - i)]) / 20
    shares, rows = {}, ["coast      old   yours    best  share  your probabilities"]
    for name, (settings, probs) in COASTS.items():
        cliff, old = make_cliff(**settings), torch.tensor(probs)
        new = _probabilities(answer(cliff.sample(cliff.in_fog(old), WALKS), old.clone()))
        returns = _returns(cliff, torch.cat([old[None], new[None], grid]))
        start, reached, best = returns[0], returns[1], returns.max()
        shares[name] = float((reached - start) / (best - start))
        chosen = ", ".join(f"{p:.2f}" for p in new)
        rows.append(
            f"{name:6} {start:7.2f} {reached:7.2f} {best:7.2f} {shares[name]:z6.0%}  {chosen}"
        )
    worst = min(shares, key=shares.__getitem__)
    if shares[worst] >= NEEDED:
        return (
            f"On every coast, your goat gets at least {shares[worst]:.0%} of the way to the best."
        )
    goal = f"It needs {NEEDED:.0%} of the way to the best return on every coast."
    if shares[worst] < -0.01:
        advice = f"On the {worst} coast, your goat does worse than the old one. {goal}"
        return Failure("worse_than_before", advice, "\n".join(rows))
    advice = f"On the {worst} coast, your goat gets {shares[worst]:z.0%} of the way. {goal}"
    return Failure("too_little_gain", advice, "\n".join(rows))


def _returns(cliff: Cliff, policies: Tensor) -> Tensor:
    """`[P, 3]` -> the exact return of each in fog, `[P]`."""
    return torch.vmap(lambda probs: cliff.expected_return(cliff.in_fog(probs)))(policies)


def _probabilities(result: Any) -> Tensor:
    """An answer's result as `[3]`, if it is a policy."""
    try:
        probs = torch.as_tensor(result, dtype=torch.float32).detach()
    except (TypeError, ValueError, RuntimeError):
        raise Unusable(f"It must return three probabilities, not {result!r:.60}.") from None
    if probs.shape != (3,):
        raise Unusable(f"It must return three probabilities, [3], not {list(probs.shape)}.")
    if not ((probs >= -1e-6).all() and abs(probs.sum() - 1) < 1e-3):  # a NaN fails too
        shown = ", ".join(f"{p:.3g}" for p in probs)
        raise Unusable(f"Probabilities are at least 0, and add up to 1. It returned {shown}.")
    return probs / probs.sum()


JUDGES: dict[str, Judge] = {"best_in_fog": judge_best_in_fog}
