"""From a rollout to the samples that an objective sees."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.distributions import Distribution

from .advantages import AdvantageFn, gae, normalize_advantages
from .config import Config
from .policy import Policy
from .rollout import Rollout
from .sequences import positions
from .utils.validation import require_same_shape


@dataclass(frozen=True)
class Batch:
    """The B valid steps of a rollout, a row each. Tensors are `[B]` unless marked, and constant."""

    obs: Tensor  # [B, D]
    actions: Tensor  # [B, ...]
    advantages: Tensor
    returns: Tensor  # the critic's targets
    old_params: Tensor  # [B, P]
    old_log_prob: Tensor
    old_values: Tensor
    memory: Tensor | None = None  # these two are None in plain PPO; see `RecurrentPolicy`
    position: Tensor | None = None

    def __len__(self) -> int:
        return len(self.obs)

    def __getitem__(self, rows: Tensor | slice) -> "Batch":
        """The same rows of every field."""
        return Batch(**{name: f[rows] for name, f in vars(self).items() if f is not None})

    def split(self, parts: int) -> list["Batch"]:
        """Cut the batch, in order, into that many `parts` of nearly equal size."""
        pieces = {name: f.tensor_split(parts) for name, f in vars(self).items() if f is not None}
        return [Batch(**dict(zip(pieces, fields))) for fields in zip(*pieces.values())]


@torch.no_grad()
def make_batch(rollout: Rollout, config: Config, advantage_fn: AdvantageFn = gae) -> Batch:
    """Estimate the advantages of `rollout` with `advantage_fn` and the settings in `config`."""
    r, valid = rollout, rollout.valid
    scale = config.reward_scale or r.reward_scale  # fixed, or the one that `collect` has adapted
    rewards = scale * r.rewards
    # Advantages need the steps in order, `[T, N]`. They get copies, in case they work in place.
    steps: list = [x.clone() for x in (rewards, r.values, r.next_values, r.terminated, r.truncated)]
    advantages = advantage_fn(*steps, config.gamma, config.gae_lambda)  # type: ignore[call-arg]
    if not isinstance(advantages, Tensor):
        raise TypeError(f"advantage_fn must return a tensor, not {type(advantages).__name__}.")
    require_same_shape(advantages=advantages, rewards=rewards)

    # Now the order no longer matters. Indexing with `valid` drops the resets, and gives `[B]`.
    advantages = advantages.detach().float()[valid]
    returns = advantages + r.values[valid]  # before normalising, which would spoil these targets
    if config.normalize_advantages and len(advantages) > 1:  # a lone sample would become 0
        advantages = normalize_advantages(advantages)
    old = r.params[valid], r.log_prob[valid], r.values[valid]
    batch = Batch(r.obs[valid], r.actions[valid], advantages, returns, *old)
    if r.memory is None:
        return batch
    position = positions(valid, config.sequence_length)  # an LSTM needs its rows in order after all
    return replace(batch, memory=r.memory[valid], position=position)[position.argsort()]


class Minibatch:
    """Some `rows` of a batch, and what `policy` makes of them now. Tensors are `[M]` unless marked.

    `progress` is the share of the run that is over, and `clip_scale` the factor on the clip's
    epsilon, which falls from 1 under `Config.anneal_clip`.
    """

    def __init__(
        self, policy: Policy, rows: Batch, progress: float = 0.0, clip_scale: float = 1.0
    ) -> None:
        self.progress, self.clip_scale, self._actions = progress, clip_scale, policy.actions
        # These were stored when the policy acted. They are constants.
        self.obs, self.actions = rows.obs, rows.actions  # [M, D] and [M, ...]
        self.advantages, self.returns = rows.advantages, rows.returns
        self.old_log_prob, self.old_values = rows.old_log_prob, rows.old_values
        self.old_params = rows.old_params  # [M, P]
        # These are computed now. They carry a gradient into the live policy.
        inputs: tuple = (rows.obs, rows.memory, rows.position) if policy.recurrent else (rows.obs,)
        self.params = policy(*inputs)  # [M, P]; if the actions are discrete, their logits
        self.values = policy.value(*inputs)
        self.log_prob = policy.actions.log_prob(self.params, rows.actions)

    @property
    def ratio(self) -> Tensor:
        """pi(a | s) / pi_old(a | s) (lesson 03)."""
        return (self.log_prob - self.old_log_prob).exp()

    @property
    def kl(self) -> Tensor:
        """The exact KL(old || new) at each state (lesson 04)."""
        return self._actions.kl(self.old_params, self.params)

    @cached_property
    def distribution(self) -> Distribution:
        return self._actions.distribution(self.params)

    @property
    def entropy(self) -> Tensor:
        """How undecided the policy is at each state (lesson 05)."""
        return self.distribution.entropy()
