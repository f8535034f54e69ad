"""A policy with a memory in front of each network (lesson 11)."""

from typing import Any

import torch
from torch import Tensor, nn

from ..plumbing.envs import Envs
from ..plumbing.guards import checked_outputs, checked_values
from ..policy import Policy
from .carrying import wiped


class RecurrentPolicy(Policy):
    """Its methods need `memory` `[B, 2, 2, H]`: both LSTMs' states before each observation.

    With `position` `[B]` as well, they unroll along the rows whose positions follow each other.
    """

    def _build(self, actor: Any, critic: Any, actor_inputs: int, critic_inputs: int) -> None:
        size = self.config.lstm_size
        super()._build(actor, critic, actor_inputs + size, critic_inputs + size)
        self.actor_memory = self.memory_class(actor_inputs, size)
        self.critic_memory = self.memory_class(critic_inputs, size)

    def forward(self, obs: Tensor, memory: Any = None, position: Any = None) -> Tensor:
        """`[B, D]` -> params `[B, P]`."""
        return self._params(self.actor_memory(self._scaled(obs), _given(memory)[:, 0], position))

    def value(self, obs: Tensor, memory: Any = None, position: Any = None) -> Tensor:
        """`[..., D]` -> `[...]`."""
        x = self._scaled(obs.reshape(-1, obs.shape[-1]))
        x = self.critic_memory(x, _given(memory).flatten(0, -4)[:, 1], position)
        return checked_values(self.critic, x).reshape(obs.shape[:-1])

    def parameters_of(self, part: str) -> list[nn.Parameter]:
        return [*super().parameters_of(part), *getattr(self, f"{part}_memory").parameters()]

    def playing(self, envs: Envs) -> "Player":
        return Player(self, envs)

    def blank_memory(self, rows: int) -> Tensor:
        return torch.zeros(rows, 2, 2, self.config.lstm_size)

    def remember(self, obs: Tensor, memory: Tensor, keep: Tensor | None = None) -> Tensor:
        """A central critic cannot follow observations that lack the state: its part is NaN."""
        x, after = self._scaled(obs), torch.full_like(memory, torch.nan)
        after[:, 0] = self.actor_memory.step(x[:, : self.obs_size], memory[:, 0])
        if x.shape[1] == self.obs_size + self.state_size:
            after[:, 1] = self.critic_memory.step(x, memory[:, 1])
        return after if keep is None else wiped(after, keep)

    def advance(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One step of acting: the params `[B, P]` for `obs` `[B, D]`, and the memory after it."""
        after = self.remember(obs, memory)
        ours = (
            type(m).forward.__module__.startswith(__package__) for m in (self, self.actor_memory)
        )
        if not all(ours):  # a `forward` of the user's own may do anything, so it has to be asked
            return self(obs, memory), after
        x = self._scaled(obs[:, : self.obs_size])
        return self._params(torch.cat([x, after[:, 0, 0]], dim=1)), after

    def _params(self, x: Tensor) -> Tensor:
        return self.actions(checked_outputs(self.actor, x, self.actions.size))


class Player:
    """A recurrent policy at play in `envs`, behind the calls of a plain one."""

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

    @property
    def memories(self) -> Tensor:
        """`[T, N, 2, 2, H]`."""
        return torch.stack(self._before)

    def _now(self) -> Tensor:
        memory = self.envs.memory
        return self.policy.blank_memory(len(self.envs.obs)) if memory is None else memory


def _given(memory: Tensor | None) -> Tensor:
    if memory is None:
        raise ValueError("This policy has LSTMs: pass its memory, at first policy.blank_memory(B).")
    return memory
