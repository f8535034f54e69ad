"""Where a recurrent policy's memory waits between steps, and between rollouts.

It belongs to the episodes under way, and not to one policy object: a fresh copy of the policy may
act in the next rollout. So it is looked up by the environments, and goes when they do.
"""

from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor


def wiped(memory: Tensor, keep: Tensor) -> Tensor:
    """`memory` `[B, 2, 2, H]`, blank where `keep` `[B]` is False."""
    return memory.where(keep[:, None, None, None], 0.0)


class CarriedMemory:
    """The attribute `Envs.memory`: `[N, 2, 2, H]` before the next step, or None."""

    def __init__(self) -> None:
        self._by_envs: WeakKeyDictionary[Any, tuple[Tensor | None, Tensor]] = WeakKeyDictionary()

    def __set__(self, envs: Any, memory: Tensor | None) -> None:
        self._by_envs[envs] = memory, envs.valid

    def __get__(self, envs: Any, owner: type) -> Tensor | None:
        if envs is None or envs not in self._by_envs:
            return None
        memory, valid_then = self._by_envs[envs]
        if memory is None or envs.valid is valid_then:  # no step since it was stored
            return memory
        # It is wiped after the autoreset step, and not before it. The episode's final observation
        # must still be valued with that episode's memory.
        return wiped(memory, envs.valid)
