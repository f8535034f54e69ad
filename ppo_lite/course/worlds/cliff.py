"""The goat's walk along a cliff: the world in which lessons 03 to 05 take the same step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from ...utils.seeding import seeded
from ...utils.validation import require_between, require_integer
from .mdp import TabularMDP

CAUTIOUS = (0.5, 0.3, 0.2)
"""The old goat's probabilities of "inland", "straight" and "seaward", wherever it stands."""


@dataclass(frozen=True)
class Cliff(TabularMDP):
    """A grid whose last row is the sea. The state of a square is `row * columns + column`."""

    rows: int
    columns: int

    def in_fog(self, probs: Tensor | Sequence[float]) -> Tensor:
        """The policy `[S, 3]` of a goat that cannot see where it is, and has `probs` `[3]`."""
        return torch.as_tensor(probs, dtype=torch.float32).expand(len(self.states), -1)

    def fall_probability(self, probs: Tensor) -> Tensor:
        """The chance, a scalar, that the policy `[S, 3]` ends its walk in the sea."""
        return self.visitation(probs)[-self.columns :].sum()

    def update_in_fog(
        self,
        objective: Callable[[Any], Tensor],
        seed: int,
        old: Tensor | Sequence[float] = CAUTIOUS,
        steps: int = 200,
        learning_rate: float = 0.2,
        walks: int = 1000,
    ) -> Tensor:
        """Climb `objective` on one batch of the `old` goat's walks, with exact advantages.

        Returns the three probabilities at the start and after every step, `[steps + 1, 3]`.
        `objective` gets the whole batch, with a minibatch's `log_prob`, `old_log_prob`, `ratio`,
        `advantages` and `kl`, each `[B]`. The same seed gives the same batch.
        """
        table = self.in_fog(old).detach()
        if table.shape[1] != 3 or not (table.min() > 0 and abs(table[0].sum() - 1) < 1e-4):
            raise ValueError(f"old must be three probabilities above 0 that add up to 1: {old}.")
        with seeded(seed):
            played = self.sample(table, walks)
        states, actions = played.states[played.alive], played.actions[played.alive]
        advantages, old_logs = self.advantages(table)[states, actions], table[0].log()
        logits, path = old_logs.clone().requires_grad_(), [table[0]]
        for _ in range(steps):
            logs = logits.log_softmax(0)
            batch = SimpleNamespace(
                log_prob=logs.gather(0, actions),
                old_log_prob=old_logs[actions],
                ratio=(logs - old_logs).exp().gather(0, actions),
                advantages=advantages,
                kl=(table[0] @ (old_logs - logs)).expand(len(actions)),
                clip_scale=1.0,
            )
            logits = logits + learning_rate * torch.autograd.grad(objective(batch), logits)[0]
            logits = logits.detach().requires_grad_()
            path.append(logits.detach().softmax(0))
        return torch.stack(path)


def make_cliff(
    grass: Sequence[float] = (0, 1, 2, 3), fall: float = -10, length: int = 10, gust: float = 0.0
) -> Cliff:
    """A walk of `length` steps along the coast, from the inland corner. Nothing is discounted.

    A step pays the `grass` of the row that the goat stands on, and takes it one column on: a row
    inland, straight ahead, or a row seaward. With probability `gust` the wind adds a row seaward.
    Beyond the last row of grass lies the sea, where one last step pays `fall`.
    """
    require_integer("length", length)
    require_between("gust", gust, 0, 1)
    sea, size = len(grass), (len(grass) + 1) * length
    transitions, ends = torch.zeros(size, 3, size), torch.zeros(size)
    for state in range(size):
        row, column = divmod(state, length)
        ends[state] = row == sea or column == length - 1
        for action in range(3):
            for blown, chance in enumerate((1 - gust, gust)):
                target = min(max(row + action - 1, 0) + blown, sea) * length + column + 1
                transitions[state, action, state if ends[state] else target] += chance
    rewards = torch.tensor([*grass, fall], dtype=torch.float32).repeat_interleave(length)
    return Cliff(
        states=tuple("row {}, column {}".format(*divmod(state, length)) for state in range(size)),
        actions=("inland", "straight", "seaward"),
        rewards=rewards[:, None].repeat(1, 3),
        transitions=transitions,
        end_prob=ends,
        gamma=1.0,
        rows=sea + 1,
        columns=length,
    )
