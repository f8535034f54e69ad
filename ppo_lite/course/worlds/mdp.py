"""A Markov decision process small enough to solve exactly, as the truth to test estimates on."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot


@dataclass(frozen=True)
class Episodes:
    """N whole episodes, a column each, padded to the longest. Every field is `[T, N]`."""

    states: Tensor
    actions: Tensor
    rewards: Tensor  # 0 in the padding
    next_states: Tensor
    done: Tensor  # True on an episode's last step, which is always a termination
    alive: Tensor  # False in the padding


@dataclass(frozen=True)
class TabularMDP:
    """S states and A actions. A policy is a table `probs` `[S, A]` whose rows add up to 1.

    Every episode starts in state 0. The exact quantities are differentiable in `probs`.
    """

    states: tuple[str, ...]
    actions: tuple[str, ...]
    rewards: Tensor  # [S, A]
    transitions: Tensor  # [S, A, S]: where a step leads, if the episode goes on
    end_prob: float | Tensor  # the chance of terminating after a step, or `[S]` chances
    gamma: float

    @property
    def _end_probs(self) -> Tensor:
        """`[S]`: the chance that a step from each state is the last."""
        return torch.as_tensor(self.end_prob).expand(len(self.states))

    def values(self, probs: Tensor) -> Tensor:
        """V `[S]`: the Bellman equations, one per state, solved as a linear system."""
        return torch.linalg.solve(self._system(probs), (probs * self.rewards).sum(-1))

    def q_values(self, probs: Tensor) -> Tensor:
        """Q `[S, A]`."""
        return self.rewards + self.gamma * self._next(self.values(probs))

    def advantages(self, probs: Tensor) -> Tensor:
        """A `[S, A]`."""
        return self.q_values(probs) - self.values(probs)[:, None]

    def expected_return(self, probs: Tensor) -> Tensor:
        """J, a scalar."""
        return self.values(probs)[0]

    def visitation(self, probs: Tensor) -> Tensor:
        """d `[S]`: the expected number of visits, where a visit at step t counts gamma^t."""
        return torch.linalg.inv(self._system(probs))[0]

    def gradient(self, logits: Tensor) -> Tensor:
        """The gradient `[S, A]` of J for the policy softmax(logits), by autograd."""
        logits = logits.detach().requires_grad_()
        return torch.autograd.grad(self.expected_return(logits.softmax(-1)), logits)[0]

    @torch.no_grad()
    def sample(self, probs: Tensor, episodes: int) -> Episodes:
        """Play `episodes` episodes to their ends, with torch's global generator."""
        state = torch.zeros(episodes, dtype=torch.long)
        alive = torch.ones(episodes, dtype=torch.bool)
        rows = []
        while alive.any():
            action = torch.multinomial(probs[state], 1)[:, 0]
            following = torch.multinomial(self.transitions[state, action], 1)[:, 0]
            done = alive & (torch.rand(episodes) < self._end_probs[state])
            rows.append(
                (state, action, self.rewards[state, action] * alive, following, done, alive)
            )
            state, alive = following, alive & ~done
        return Episodes(*map(torch.stack, zip(*rows)))

    def gradient_estimates(self, episodes: Episodes, scores: Tensor, weights: Tensor) -> Tensor:
        """Each episode's sum of weight times score, `[N, S, A]`, for a table of logits.

        `weights` is `[T, N]`. `scores` `[T, N, A]` is the gradient of each step's log-probability
        for the row of its own state; for the other rows it is 0. The padding counts for nothing.
        """
        rows = one_hot(episodes.states, len(self.states)) * (weights * episodes.alive)[..., None]
        return torch.einsum("tns,tna->nsa", rows.float(), scores.float())

    def _next(self, values: Tensor) -> Tensor:
        """`[S]` -> its expectation `[S, A]` one step later, with 0 for a termination."""
        return (1 - self._end_probs[:, None, None]) * self.transitions @ values

    def _system(self, probs: Tensor) -> Tensor:
        """I - gamma P `[S, S]`, where P moves from state to state under the policy."""
        moves = (1 - self._end_probs[:, None]) * torch.einsum("sa,sat->st", probs, self.transitions)
        return torch.eye(len(self.states)) - self.gamma * moves


def make_hill() -> TabularMDP:
    """A goat on a hill: thin grass at the foot, none on the slope, a meadow at the top."""
    return TabularMDP(
        states=("foot", "slope", "top"),
        actions=("graze", "move"),
        rewards=torch.tensor([[1.0, 0.0], [0.0, 0.0], [4.0, 0.0]]),
        transitions=torch.tensor(
            [
                [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]],
                [[0.0, 1.0, 0.0], [0.2, 0.0, 0.8]],
                [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]],
            ]
        ),
        end_prob=0.1,
        gamma=0.9,
    )
