"""A critic that sees more than the actor does (lesson 12)."""

from typing import Any

from torch import Tensor

from ..policy import Policy
from .recurrent import RecurrentPolicy


class CentralCriticPolicy(Policy):
    """Each observation is followed by S numbers of global state, which only the critic reads.

    S is the `state_size` of `Envs(..., with_state=True)`. `arguments` and `options` go to `Policy`.
    """

    def __init__(self, *arguments: Any, state_size: int, **options: Any) -> None:
        self.state_size = state_size
        super().__init__(*arguments, **options)

    def forward(self, obs: Tensor, *memory: Any) -> Tensor:
        """`obs` `[B, D + S]`, or `[B, D]` with no state, and any `memory` -> params `[B, P]`."""
        return super().forward(obs[:, : self.obs_size], *memory)


class RecurrentCentralCriticPolicy(CentralCriticPolicy, RecurrentPolicy):
    """Both at once, as in recurrent MAPPO. `arguments`, `state_size` and `options` are theirs."""
