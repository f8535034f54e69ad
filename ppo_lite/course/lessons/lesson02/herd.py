"""Many goats on one cliff, each with a table of its own: lesson 02's seeds, all in one tensor."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...worlds.cliff import Cliff
from ...worlds.mdp import Episodes


@dataclass(frozen=True)
class Herd:
    """G goats whose tables are stacked into one of G * S rows. Goat g's states start at g * S."""

    cliff: Cliff
    goats: int

    @property
    def size(self) -> int:
        """The number of rows of the stacked table."""
        return self.goats * len(self.cliff.states)

    @torch.no_grad()
    def sample(self, probs: Tensor, walks: int) -> Episodes:
        """Each goat takes `walks` walks with `probs` `[G * S, 3]`. Fields are `[T, G * walks]`."""
        cliff = self.cliff
        first = torch.arange(0, self.size, len(cliff.states)).repeat_interleave(walks)
        chances, targets = cliff.transitions.topk(2)  # a step leads to one of at most two squares
        ends, thresholds = torch.as_tensor(cliff.end_prob) > 0, probs.cumsum(-1)[:, :-1]
        state, alive, rows = torch.zeros_like(first), torch.ones_like(first, dtype=torch.bool), []
        for choice, wind in torch.rand(cliff.columns, 2, len(first)):
            action = (thresholds[first + state] <= choice[:, None]).sum(-1)
            following = targets[state, action, (wind >= chances[state, action, 0]).long()]
            reward, done = cliff.rewards[state, action] * alive, alive & ends[state]
            rows.append((first + state, action, reward, first + following, done, alive))
            state, alive = following, alive & ~done
        return Episodes(*map(torch.stack, zip(*rows)))

    @torch.no_grad()
    def values(self, probs: Tensor) -> Tensor:
        """The exact V `[G * S]` of `probs` `[G * S, 3]`, worked back from the end of the walk."""
        cliff = self.cliff
        onward = cliff.transitions * (1 - torch.as_tensor(cliff.end_prob))[:, None, None]
        tables = probs.view(self.goats, -1, 3)
        values = torch.zeros(tables.shape[:2])
        for _ in range(cliff.columns):
            later = (values @ onward.flatten(0, 1).T).view_as(tables)
            values = (tables * (cliff.rewards + cliff.gamma * later)).sum(-1)
        return values.flatten()

    def expected_returns(self, probs: Tensor) -> Tensor:
        """Each goat's exact J, `[G]`."""
        return self.values(probs)[:: len(self.cliff.states)]

    def gradient(self, probs: Tensor, played: Episodes, weights: Tensor) -> Tensor:
        """Each goat's mean, over its walks, of the sum of weight times score: `[G * S, 3]`.

        `weights` is `[T, G * walks]`, like the fields of `played`.
        """
        states, alive = played.states[played.alive], played.alive
        terms = weights[alive][:, None] * (torch.eye(3)[played.actions[alive]] - probs[states])
        return torch.zeros_like(probs).index_add(0, states, terms) * self.goats / alive.shape[1]

    def averages(self, played: Episodes, numbers: Tensor, otherwise: Tensor) -> Tensor:
        """The mean `[G * S]` of `numbers` `[T, N]` in each state, or `otherwise` if unvisited."""
        states, seen = played.states[played.alive], numbers[played.alive]
        return otherwise.scatter_reduce(0, states, seen, "mean", include_self=False)
