"""Many goats on the foggy cliff at once, each with a policy of its own. For lesson 06's lag."""

import torch
from torch import Tensor

from ...worlds.cliff import Cliff


class HerdInFog:
    """R independent goats on a `cliff` without gusts. Their policies are `probs` `[R, 3]`."""

    def __init__(self, cliff: Cliff) -> None:
        self.length, self.grass = cliff.columns, cliff.rewards[:, 0]
        self.following = cliff.transitions.argmax(-1)  # [S, 3]
        self.goes_on = torch.as_tensor(cliff.end_prob) < 1  # [S]

    def returns(self, probs: Tensor) -> Tensor:
        """The exact return `[...]` of each policy in `probs` `[..., 3]`."""
        return self._solve(probs.reshape(-1, 3))[0][:, 0].reshape(probs.shape[:-1])

    def walk(self, probs: Tensor, walks: int, critic: Tensor) -> tuple[Tensor, Tensor]:
        """Each goat takes `walks` walks. Returns their actions and advantages, `[R, B]` each.

        The advantages are the exact ones of the policies `critic` `[R, 3]`, and 0 after a fall.
        """
        actions = torch.multinomial(probs, self.length * walks, replacement=True)
        table = self._solve(critic)[1].flatten(1)
        state, advantages = torch.zeros(len(probs), walks, dtype=torch.long), []
        for action in actions.split(walks, dim=1):
            advantages.append(table.gather(1, 3 * state + action))
            state = self.following[state, action]  # the sea leads to itself, and has no advantage
        return actions, torch.cat(advantages, dim=1)

    def _solve(self, probs: Tensor) -> tuple[Tensor, Tensor]:
        """V `[R, S]` and A `[R, S, 3]`. Each sweep looks one step further ahead."""
        values = torch.zeros(len(probs), len(self.grass))
        for _ in range(self.length):
            q = self.grass[:, None] + self.goes_on[:, None] * values[:, self.following]
            values = (q @ probs[:, :, None])[..., 0]
        return values, q - values[..., None]
