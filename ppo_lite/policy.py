"""The actor and the critic: one object that both acts and is trained."""

import copy
import math
from collections.abc import Callable, Sequence

import gymnasium as gym
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from .actions import actions_for
from .config import Config
from .extensions.memory import Memory
from .extensions.normalization import Normalizer
from .plumbing.spaces import flat_size

Network = nn.Module | Callable[[int, int], nn.Module]
"""A module to start from (it is copied), or a callable `(num_inputs, num_outputs) -> module`."""


def mlp(sizes: Sequence[int], output_gain: float = 1.0, init: str = "orthogonal") -> nn.Sequential:
    """A tanh network `[..., sizes[0]]` -> `[..., sizes[-1]]`.

    A small `output_gain` starts the outputs near 0, so that an actor starts out near uniform.
    """
    layers: list[nn.Module] = []
    gains = [math.sqrt(2) if init == "orthogonal" else 1.0] * (len(sizes) - 2) + [output_gain]
    for inputs, outputs, gain in zip(sizes, sizes[1:], gains):
        linear = nn.Linear(inputs, outputs)
        if init == "orthogonal":
            nn.init.orthogonal_(linear.weight, gain)
        else:
            linear.weight.data = gain * nn.functional.normalize(torch.randn(outputs, inputs), dim=1)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.Tanh()]
    return nn.Sequential(*layers[:-1])


class Policy(nn.Module):
    """Two separate networks: `actor` chooses actions and `critic` estimates values.

    With a `state_size`, each observation is followed by a global state that only the critic reads.
    With `config.lstm_size`, each network has a `Memory` in front of it. The methods then need
    `memory` `[B, 2, 2, H]`: the actor's and the critic's LSTM state before each observation.
    With `position` `[B]` as well, they unroll along the rows whose positions follow each other.
    """

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        config: Config,
        actor: Network | None = None,
        critic: Network | None = None,
        memory: type[Memory] | None = None,
        state_size: int = 0,
    ) -> None:
        super().__init__()
        self.observation_space, self.config, self.state_size = observation_space, config, state_size
        if memory and not (isinstance(memory, type) and issubclass(memory, Memory)):
            raise TypeError(f"memory must be a subclass of ppo.Memory, not {memory!r}.")
        if memory and not config.lstm_size:
            raise ValueError("memory= needs a width: set Config.lstm_size above 0.")
        if config.central_critic and not state_size:
            raise ValueError("central_critic needs the state_size of Envs(..., with_state=True).")
        given = {"actor": actor, "critic": critic, "memory": memory}
        self.own_networks = [name for name, network in given.items() if network is not None]
        self.actions = actions_for(action_space)
        self.obs_size = local = flat_size(observation_space)
        whole, size = local + state_size, config.lstm_size
        self.normalizer = (
            Normalizer(whole, config.observation_clip) if config.normalize_observations else None
        )

        def build(network: Network | None, inputs: int, outputs: int, gain: float) -> nn.Module:
            if network is None:
                return mlp([inputs, *config.hidden_sizes, outputs], gain, config.init)
            if isinstance(network, nn.Module):
                return copy.deepcopy(network)
            return network(inputs, outputs)

        self.actor = build(actor, local + size, self.actions.size, gain=0.01)
        self.critic = build(critic, whole + size, 1, gain=1.0)
        self.actor_memory = (memory or Memory)(local, size) if size else None
        self.critic_memory = (memory or Memory)(whole, size) if size else None
        # Dropout or batch statistics would make the network that trains differ from the one that
        # acted. Evaluation mode switches both off, and leaves gradients alone.
        self.eval()

    def forward(
        self, obs: Tensor, memory: Tensor | None = None, position: Tensor | None = None
    ) -> Tensor:
        """Observations `[B, D]` -> the action distributions' params `[B, P]`."""
        x = self._scaled(obs[:, : self.obs_size] if self.state_size else obs)
        if self.actor_memory is not None:
            x = self.actor_memory(x, _given(memory)[:, 0], position)
        outputs = self.actor(x)
        wanted = (len(obs), self.actions.size)
        if not isinstance(outputs, Tensor) or outputs.shape != wanted:
            got = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise ValueError(
                f"The actor must return logits or means of shape {list(wanted)}, not {got}."
            )
        return self.actions(outputs)

    def distribution(self, params: Tensor) -> Distribution:
        """Params `[..., P]` -> a distribution whose `log_prob` and `entropy` are `[...]`."""
        return self.actions.distribution(params)

    def choose(self, obs: Tensor, deterministic: bool, memory: Tensor | None = None) -> Tensor:
        """Observations `[B, D]` -> the likeliest actions, or sampled ones, `[B, ...]`."""
        params = self(obs, memory)
        return self.distribution(params).mode if deterministic else self.actions.sample(params)

    def value(
        self, obs: Tensor, memory: Tensor | None = None, position: Tensor | None = None
    ) -> Tensor:
        """Observations `[..., D]` -> values `[...]`."""
        x = self._scaled(obs.reshape(-1, obs.shape[-1]))
        if self.critic_memory is not None:
            x = self.critic_memory(x, _given(memory).flatten(0, -4)[:, 1], position)
        values = self.critic(x)
        if values.numel() != len(x):
            raise ValueError(
                f"The critic must return one value per observation, not {list(values.shape)}."
            )
        return values.reshape(obs.shape[:-1])

    def blank_memory(self, rows: int) -> Tensor | None:
        """The memory `[rows, 2, 2, H]` at the start of an episode. None without LSTMs."""
        return torch.zeros(rows, 2, 2, self.config.lstm_size) if self.config.lstm_size else None

    def remember(self, obs: Tensor, memory: Tensor, keep: Tensor | None = None) -> Tensor:
        """The memory after `obs` `[B, D]`, wiped where `keep` `[B]` is False.

        A central critic cannot follow observations that come without the state: its part is NaN.
        """
        assert self.actor_memory is not None and self.critic_memory is not None
        x, after = self._scaled(obs), torch.full_like(memory, torch.nan)
        after[:, 0] = self.actor_memory.step(x[:, : self.obs_size], memory[:, 0])
        if x.shape[1] == self.obs_size + self.state_size:
            after[:, 1] = self.critic_memory.step(x, memory[:, 1])
        return after if keep is None else after.where(keep[:, None, None, None], 0.0)

    def parameters_of(self, part: str) -> list[nn.Parameter]:
        """All that is learned by the "actor", or by the "critic"."""
        modules = {
            "actor": (self.actor, self.actions, self.actor_memory),
            "critic": (self.critic, self.critic_memory),
        }[part]
        return [weight for m in modules if m is not None for weight in m.parameters()]

    def _scaled(self, obs: Tensor) -> Tensor:
        return obs if self.normalizer is None else self.normalizer(obs)


def _given(memory: Tensor | None) -> Tensor:
    if memory is None:
        raise ValueError("This policy has LSTMs: pass its memory, at first policy.blank_memory(B).")
    return memory
