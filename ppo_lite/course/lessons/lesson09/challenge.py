"""Lesson 09's challenge: tell sound environments from sick ones. Spoilers: it names the faults."""

from typing import Any

import numpy as np
import torch

from ...checker.exercise import Answer, Failure, Judge, Unusable
from .environments import Pasture

MOST_CALLS = 20_000
SETTINGS = ((0.05, 50), (0.003, 64), (0.7, 45))  # stride and time limit
FAULTS = {  # and the number of the lesson's promise that each breaks
    "starts where it stopped": 1,
    "reseeds at every reset": 1,
    "clover always on the right": 1,
    "observation a step late": 2,
    "pays for any move": 3,
    "pays nothing on arrival": 3,
    "walks through the clover": 4,
    "time limit terminates": 4,
    "clock is never reset": 5,
    "reuses its array": 6,
}


class Suspect(Pasture):
    """A pasture with one of the `FAULTS`, or with none."""

    def __init__(self, fault: str | None, stride: float, time_limit: int, seed: int) -> None:
        super().__init__(stride, time_limit)
        self._fault, self._calls, self._array = fault, 0, np.zeros(2, np.float32)
        self.goat, self.steps = 0.0, 0
        self.np_random = np.random.default_rng(seed)
        self.action_space.seed(seed)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        self._count()
        goat, steps = self.goat, self.steps
        super().reset(seed=0 if self._fault == "reseeds at every reset" else seed)
        match self._fault:
            case "starts where it stopped":
                self.goat = goat
            case "clover always on the right":
                self.clover = abs(self.clover)
            case "clock is never reset":
                self.steps = steps
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        self._count()
        earlier = self._observe()
        obs, reward, terminated, truncated, info = super().step(action)
        match self._fault:
            case "observation a step late":
                obs = earlier
            case "pays for any move":
                reward = abs(reward)
            case "pays nothing on arrival" if terminated:
                reward = 0.0
            case "walks through the clover":
                terminated = False
            case "time limit terminates":
                terminated = terminated or truncated
        return obs, reward, terminated, truncated, info

    def _observe(self) -> np.ndarray:
        self._array[:] = super()._observe()
        return self._array if self._fault == "reuses its array" else self._array.copy()

    def _count(self) -> None:
        self._calls += 1
        if self._calls > MOST_CALLS:
            raise Unusable(
                f"It calls step and reset more than {MOST_CALLS:,} times on one environment. "
                "Does it wait for an end that a sick one never reports?"
            )


def _accepts(answer: Answer, env: Suspect) -> bool:
    said = answer(env)
    if not isinstance(said, bool | np.bool_):
        raise Unusable(f"Return True or False. This is of type {type(said).__name__}.")
    return bool(said)


def judge(answer: Answer) -> Failure | str:
    cases = [(fault, *settings) for fault in (None, *FAULTS) for settings in SETTINGS]
    missed = set()
    for seed in torch.randperm(len(cases)).tolist():
        fault, stride, time_limit = cases[seed]
        accepted = _accepts(answer, Suspect(fault, stride, time_limit, seed))
        if fault is None and not accepted:
            advice = "It rejects a sound pasture. Do you allow for rounding, and read its settings?"
            return Failure("false_alarm", advice, f"Try it on Pasture({stride}, {time_limit}).")
        if fault is not None and accepted:
            missed.add(fault)
    if missed:
        advice = f"It catches {len(FAULTS) - len(missed)} of the {len(FAULTS)} faults every time."
        promise = min(FAULTS[fault] for fault in missed)
        return Failure("misses_a_fault", advice, f"One that it misses breaks promise {promise}.")
    return f"It catches all {len(FAULTS)} faults, and accepts every sound pasture."


JUDGES: dict[str, Judge] = {"is_sound": judge}
