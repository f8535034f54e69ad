"""Lesson 18's challenge: a potential with which a goat that never looks ahead acts perfectly."""

from typing import Any

import torch
from torch import Tensor

from ...checker.exercise import Answer, Failure, Judge, Unusable

ACTIONS, TOLERANCE, STEPS = 3, 0.001, 1000
WORLDS = (12, 0.9), (25, 0.8), (40, 0.95), (60, 0.9), (80, 0.97)  # states, and the discount


def _world(states: int) -> tuple[Tensor, Tensor, Tensor]:
    """A winding path to a prize, with mud, early ways out and a circle. All are `[S, A]`."""
    leads_to = (torch.arange(states)[:, None] + torch.randint(-3, 4, (states, ACTIONS))) % states
    rewards = -(torch.rand(states, ACTIONS) ** 4) * 3
    terminated = torch.rand(states, ACTIONS) < 0.06
    rewards[terminated] = torch.rand(int(terminated.sum()))
    terminated[0, 0], rewards[0, 0] = True, 10
    circle = states // 2
    leads_to[circle, 1], terminated[circle, 1], rewards[circle, 1] = circle, False, 0.3
    return leads_to, rewards, terminated


def _potential(result: Any, states: int) -> Tensor:
    try:
        potential = torch.as_tensor(result).detach().double()
    except (TypeError, ValueError, RuntimeError):
        raise Unusable(f"It must return a tensor. It returned {result!r:.60}.") from None
    if potential.shape != (states,) or not potential.isfinite().all():
        raise Unusable(f"It must return {states} finite numbers, one for each state.")
    return potential


def _judge(answer: Answer) -> Failure | str:
    wrong, lines = 0, []
    for number, (states, gamma) in enumerate(WORLDS, 1):
        leads_to, rewards, terminated = world = _world(states)
        potential = _potential(answer(*(x.clone() for x in world), gamma), states)
        carried = gamma * ~terminated
        choice = (rewards + carried * potential[leads_to]).argmax(1, keepdim=True)
        best = earned = torch.zeros(states, dtype=torch.float64)
        for _ in range(STEPS):
            best = (rewards + carried * best[leads_to]).amax(1)
            earned = (rewards + carried * earned[leads_to]).gather(1, choice)[:, 0]
        short = int((best - earned > TOLERANCE).sum())
        wrong += short > 0
        lines.append(
            f"World {number}: it falls short from {short} of {states} states, "
            f"by up to {(best - earned).max():.3f}."
        )
    if wrong:
        advice = f"The goat misses the best return in {wrong} of the {len(WORLDS)} worlds."
        return Failure("goat_misled", advice, "\n".join(lines))
    return f"In all {len(WORLDS)} worlds, the goat earns the best return from every state."


JUDGES: dict[str, Judge] = {"perfect_potential": _judge}
