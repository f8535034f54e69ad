"""A policy with a memory in front of each network (lesson 11)."""

from typing import Any

import torch
from torch import Tensor, nn

from ..envs import Envs
from ..own_networks import run_actor, run_critic
from ..policy import Policy
from .memory import Memory


class RecurrentPolicy(Policy):
    """Each network reads the observation, and the output of an LSTM of `Config.lstm_size`, H.

    `memory` is a subclass of `Memory` to use in the LSTMs' place. `arguments` and `options` go to
    `Policy`. The methods take a memory `[B, 2, 2, H]`: both LSTMs' states before each observation.
    With a position `[B]` as well, they unroll along the rows whose positions follow each other.
    """

    recurrent = True

    def __init__(self, *arguments: Any, memory: type[Memory] | None = None, **options: Any) -> None:
        if memory and not (isinstance(memory, type) and issubclass(memory, Memory)):
            raise TypeError(f"memory must be a subclass of ppo.Memory, not {memory!r}.")
        super().__init__(*arguments, **options)
        if not (size := self.config.lstm_size):
            raise ValueError("A memory needs a width: set Config.lstm_size above 0.")
        self.own_networks += ["memory"] if memory else []
        self.actor_memory = (memory or Memory)(self.obs_size, size).eval()
        self.critic_memory = (memory or Memory)(self.obs_size + self.state_size, size).eval()

    def forward(self, obs: Tensor, memory: Any = None, position: Tensor | None = None) -> Tensor:
        """`obs` `[B, D]`, its `memory` and any `position` -> params `[B, P]`."""
        return self._params(self.actor_memory(self.scaled(obs), _given(memory)[:, 0], position))

    def value(self, obs: Tensor, memory: Any = None, position: Tensor | None = None) -> Tensor:
        """`obs` `[..., D]`, its `memory` and any `position` -> values `[...]`."""
        x = self.scaled(obs.reshape(-1, obs.shape[-1]))
        x = self.critic_memory(x, _given(memory).flatten(0, -4)[:, 1], position)
        return run_critic(self.critic, x).reshape(obs.shape[:-1])

    def advance(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One step of acting: params `[B, P]` for `obs` `[B, D]`, and the `memory` after it.

        A central critic cannot follow observations that lack the state, so then its part is NaN.
        """
        x, after = self.scaled(obs), torch.full_like(memory, torch.nan)
        own = x[:, : self.obs_size]
        after[:, 0] = self.actor_memory.step(own, memory[:, 0])
        if x.shape[1] == self.obs_size + self.state_size:
            after[:, 1] = self.critic_memory.step(x, memory[:, 1])
        return self._params(torch.cat([own, after[:, 0, 0]], dim=1)), after

    def blank_memory(self, rows: int) -> Tensor:
        """The memory `[rows, 2, 2, H]` at the start of an episode."""
        return torch.zeros(rows, 2, 2, self.config.lstm_size)

    def parameters_of(self, part: str) -> list[nn.Parameter]:
        """Each `part` learns its own LSTM too."""
        return [*super().parameters_of(part), *getattr(self, f"{part}_memory").parameters()]

    def acting_in(self, envs: Envs) -> "MemoryCarrier":
        """What to call on the observations of `envs`, so that the memory moves on with them."""
        return MemoryCarrier(self, envs)

    def _params(self, x: Tensor) -> Tensor:
        return self.actions(run_actor(self.actor, x, self.actions.size))


class MemoryCarrier:
    """Lets a recurrent policy be called like a plain one, on one step of `envs` after another.

    The memory waits in `envs.memory`. It belongs to the episodes under way and not to the policy,
    since a fresh copy of the policy may act in the next rollout.
    """

    def __init__(self, policy: RecurrentPolicy, envs: Envs) -> None:
        self.policy, self.envs = policy, envs
        self._before: list[Tensor] = []

    def __call__(self, obs: Tensor) -> Tensor:
        """`[N, D]` -> params `[N, P]`. This moves the memory on, so call it once for each step."""
        self._before.append(self._now())
        params, self.envs.memory = self.policy.advance(obs, self._before[-1])
        return params

    def value(self, obs: Tensor) -> Tensor:
        """The T observations that it was called on, and the next, `[T + 1, N, D]` -> values."""
        return self.policy.value(obs, torch.stack([*self._before, self._now()]))

    def memories(self) -> Tensor:
        """The memory before each of those T observations, `[T, N, 2, 2, H]`."""
        return torch.stack(self._before)

    def _now(self) -> Tensor:
        if self.envs.memory is None:
            return self.policy.blank_memory(len(self.envs.obs))
        # It is wiped after the autoreset step, and not before it. The episode's final observation
        # must still be valued with that episode's memory.
        return self.envs.memory.where(self.envs.valid[:, None, None, None], 0.0)


def _given(memory: Tensor | None) -> Tensor:
    if memory is None:
        raise ValueError("This policy has LSTMs: pass its memory, at first policy.blank_memory(B).")
    return memory
