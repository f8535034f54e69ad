"""N environments for each of S runs, stepped together."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from ...envs import Envs, EnvSource
from ...envs.arrays import ArrayEnvs, Rules
from ...envs.classic_control import rules_of
from ...envs.making import close, make_env
from ...utils.seeding import derive_seeds
from ..pickling import own_copy
from .generators import Generators


class _AllInOne(Envs):
    """The environments of all runs in one set of arrays, each seeded as it would be alone."""

    def __init__(self, rules: Rules, num_envs: int, generators: Sequence[Generators]) -> None:
        firsts = [derive_seeds(rngs.seed, 1)[0] for rngs in generators]
        vector = ArrayEnvs(rules, num_envs * len(generators))
        obs = vector.reset_each([first + i for first in firsts for i in range(num_envs)])
        self._begin(vector, obs, ExitStack())


class StackedEnvs:
    """Like `Envs`, with `[S, N]` in place of `[N]`. Closing is left to `opened`."""

    def __init__(
        self, env: EnvSource, num_envs: int, generators: Sequence[Generators], opened: ExitStack
    ) -> None:
        self.generators, self.shape = generators, (len(generators), num_envs)
        self.rules = rules_of(env) or _own_rules(env, generators[0])
        self.groups: list[Envs] = (
            [_AllInOne(self.rules, num_envs, generators)] if self.rules else []
        )
        for rngs in () if self.rules else generators:
            with rngs:
                self.groups.append(opened.enter_context(Envs(own_copy(env), num_envs, rngs.seed)))
        first = self.groups[0]
        if first.team_size > 1:
            raise ValueError("A team of agents cannot be stacked. Leave stacked=True out.")
        self.spaces = first.observation_space, first.action_space
        self.time_limited = first.time_limited

    @property
    def obs(self) -> Tensor:
        """`[S, N, D]`."""
        return torch.cat([group.obs for group in self.groups]).unflatten(0, self.shape)

    @property
    def returns(self) -> np.ndarray:
        return np.concatenate([group.returns for group in self.groups]).reshape(self.shape)

    @property
    def ended(self) -> np.ndarray:
        return np.concatenate([group.ended for group in self.groups]).reshape(self.shape)

    def step(self, actions: Tensor, playing: np.ndarray) -> list[Tensor]:
        """Actions `[S, N, ...]` -> the fields of a `Step`, `[S, N]` each.

        Those of a run that is not `playing` `[S]` mean nothing.
        """
        if self.rules:
            return [field.view(self.shape) for field in self.groups[0].step(actions.flatten(0, 1))]
        fields = [torch.zeros(self.shape), *torch.zeros(3, *self.shape, dtype=torch.bool)]
        for run in np.flatnonzero(playing).tolist():
            with self.generators[run]:
                step = self.groups[run].step(actions[run])
            for field, values in zip(fields, step):
                field[run] = values
        return fields


def _own_rules(env: EnvSource, rngs: Generators) -> Rules | None:
    """Those of a toy task that offers them. Inside a wrapper they would no longer be the rules."""
    if isinstance(env, str):
        return None
    with Generators(0, rngs.run_seed), ExitStack() as opened:
        sample = make_env(own_copy(env))
        opened.callback(close, sample)
        return sample.array_rules() if hasattr(type(sample), "array_rules") else None
