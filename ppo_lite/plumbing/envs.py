"""N environments that take and give tensors."""

from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..actions import actions_for
from ..config import Config
from ..extensions.carrying import CarriedMemory
from ..utils.seeding import derive_seeds
from ..utils.validation import require_integer
from .layout import columns_for
from .vectors import EnvSource, Vector, vectorize


class Step(NamedTuple):
    """What one step of all environments gave. Every field is `[N]`."""

    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor
    """False where there is nothing to learn from: a reset, or an agent that was absent."""


class NotFinite(ValueError, FloatingPointError):
    """An environment gave a NaN. That may be its own fault, or that of a run that blew up."""


class Envs:
    """A vector environment that also counts steps and adds up episode returns.

    env: a Gymnasium id, or a function that makes one new environment.
    num_envs: N, how many step side by side.
    seed: decides how their episodes start.
    with_state: adds a team's global state to each observation, for a central critic.

    When an episode ends, `obs` holds its final observation. That environment then spends the next
    step on resetting: it ignores its action, and the step is marked as not valid.
    A team of A agents has a row for each, so that `obs`, actions and steps have N * A rows.
    """

    memory = CarriedMemory()

    def __init__(
        self, env: EnvSource, num_envs: int, seed: int = 0, with_state: bool = False
    ) -> None:
        require_integer("num_envs", num_envs)
        env_seed = derive_seeds(seed, 1)[0]
        with ExitStack() as opened:  # closes whatever was made, if anything here fails
            vector = vectorize(env, num_envs, with_state, opened)
            obs = vector.reset(env_seed)
            if with_state and not vector.state_size:
                raise ValueError("central_critic needs a PettingZoo environment, with a state().")
            self._begin(vector, obs, opened)

    def _begin(self, vector: Vector, obs: np.ndarray, opened: ExitStack) -> None:
        self._vector, self.obs = vector, _tensor(obs)  # [N, D]
        self._columns: np.ndarray | None = None
        self.team_size, self.state_size = len(vector.names), vector.state_size  # A and S
        self.observation_space, self.action_space = vector.observation_space, vector.action_space
        self._actions = actions_for(self.action_space)
        self.steps = 0  # over all environments, without the resets
        self.returns = np.zeros(len(obs) // self.team_size)  # [N] each episode's reward so far
        self.ended = np.zeros(len(self.returns), bool)  # [N] whether the last step ended it
        self.valid = torch.ones(len(obs), dtype=torch.bool)  # that field of the last step
        self._require_finite(self.returns)
        self._opened = opened.pop_all()

    def step(self, actions: Tensor) -> Step:
        """Take `actions` `[N, ...]`, as the policy sampled them, and move `obs` on."""
        playing, valid = ~self.ended, self._vector.acting
        obs, rewards, terminated, truncated = self._vector.step(self._actions.to_env(actions))
        self.obs = _tensor(obs) if self._columns is None else _tensor(obs)[:, self._columns]
        self.steps += int(np.count_nonzero(playing))
        self._require_finite(rewards)
        earned, self.ended = self._vector.by_environment(rewards)
        self.returns = np.where(playing, self.returns + earned, 0.0)
        fields = rewards.astype(np.float32), terminated, truncated, valid
        step = Step(*map(torch.from_numpy, fields))
        self.valid = step.valid
        return step

    def present_to(self, policy: Any) -> None:
        """Give observations in the order that `policy` learnt. Raises if the spaces differ more."""
        columns = columns_for(policy, self.observation_space, self.action_space)
        if (np.diff(columns) != 1).any():
            self._columns = np.append(columns, np.arange(len(columns), self.obs.shape[1]))
            self.obs = self.obs[:, self._columns]
            self.observation_space = policy.observation_space

    def next_episodes(self) -> None:
        """Drop the episodes under way, and reset without a seed. Not for a native vector."""
        self._vector.abandon()
        self.ended = np.ones_like(self.ended)
        self.step(torch.zeros(len(self.obs), *self.action_space.shape or ()))

    def in_samples(self, config: Config) -> Config:
        """`config`, with N and M counted in rows, of which a team has one for each agent."""
        return self._vector.in_samples(config)

    def _require_finite(self, rewards: np.ndarray) -> None:
        for name, values in (("an observation", self.obs.numpy()), ("a reward", rewards)):
            if not np.isfinite(values).all():
                row = np.argwhere(~np.isfinite(values))[0, 0]
                raise NotFinite(
                    f"Copy {row // self.team_size} of the environment returned {name} that is NaN "
                    f"or infinite, {values[row]}, after {self.steps} steps in all. Look for a "
                    "division by 0, or a state that grows without bound."
                )

    def close(self) -> None:
        """Close every environment. Leaving a `with` block does so too."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _tensor(obs: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(obs, np.float32, order="C").reshape(len(obs), -1))
