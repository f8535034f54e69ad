"""Lesson 19's challenge: spend a fixed number of noisy runs on finding the best setting."""

from numbers import Integral
from typing import Any

import numpy as np
from torch import Tensor

from ...checker.exercise import Answer, Failure, Judge, Unusable

SEARCHES, SETTINGS, BUDGET, LUCK, SHARE = 2000, 16, 96, 1.5, 0.75


def _setting(number: Any) -> int:
    number = number.item() if isinstance(number, Tensor) and number.numel() == 1 else number
    if not (isinstance(number, Integral) and 0 <= int(number) < SETTINGS):
        raise Unusable(f"A setting is a whole number from 0 to {SETTINGS - 1}, not {number!r:.60}.")
    return int(number)


def _search(answer: Answer, scores: np.ndarray) -> int:
    """`scores` `[SETTINGS, BUDGET]` holds what each setting's runs would give, in turn."""
    waiting, spent = scores[:, ::-1].tolist(), 0

    def run(setting: Any) -> float:
        nonlocal spent
        spent += 1
        if spent > BUDGET:
            raise Unusable(f"It asked for more than its {BUDGET} runs.")
        return waiting[_setting(setting)].pop()

    return _setting(answer(run, SETTINGS, BUDGET))


def _judge(answer: Answer) -> Failure | str:
    rng, lost, lost_evenly = np.random.default_rng(0), 0.0, 0.0
    for worth in rng.normal(size=(SEARCHES, SETTINGS)):
        scores = worth[:, None] + rng.normal(0, LUCK, (SETTINGS, BUDGET))
        lost += worth.max() - worth[_search(answer, scores)]
        lost_evenly += worth.max() - worth[scores[:, : BUDGET // SETTINGS].mean(1).argmax()]
    said = f"It loses {lost / lost_evenly:.0%} of what an even share of the runs would lose."
    if lost > SHARE * lost_evenly:
        return Failure("runs_wasted", said, f"It may lose at most {SHARE:.0%}.")
    return said


JUDGES: dict[str, Judge] = {"find_best": _judge}
