"""Updates of many goats in fog at once, for lesson 04. A goat is a row of three probabilities."""

import numpy as np
import torch
from torch import Tensor

from ...worlds.cliff import make_cliff

CLIFF = make_cliff()


def advantages_of_actions(probs: Tensor, luck: float, walks: int) -> Tensor:
    """Each goat `[G, 3]` collects a batch of `walks`. What does it say about each action, `[G, 3]`?

    A step's advantage is the exact one plus noise of standard deviation `luck`, and is then
    normalised over the batch. The batch's surrogate for new probabilities is their dot product with
    the result. Walks are counted square by square, so a large batch costs no more than a small one.
    """
    rng = np.random.default_rng(int(torch.randint(2**62, ())))
    old = probs.double().numpy()[:, None]
    old = old / old.sum(-1, keepdims=True)
    rewards, goes_on = CLIFF.rewards.double().numpy(), 1 - np.asarray(CLIFF.end_prob)
    moves = (CLIFF.transitions.double().numpy() * goes_on[:, None, None]).reshape(rewards.size, -1)

    counts = np.zeros((len(old), *rewards.shape))
    values, here = np.zeros((2, len(old), len(rewards)))
    here[:, 0] = walks
    for _ in range(CLIFF.columns):  # the walks go one column on, and the values one column back
        taken = rng.multinomial(here.astype(np.int64), old)
        counts, here = counts + taken, taken.reshape(len(old), -1) @ moves
        q = rewards + (values @ moves.T).reshape(counts.shape)
        values = (old * q).sum(-1)
    exact = q - values[..., None]

    shares = counts / counts.sum((1, 2), keepdims=True)
    noise = luck * rng.normal(0, np.sqrt(counts.sum(1))) / counts.sum((1, 2))[:, None]
    sums = (shares * exact).sum(1) + noise
    mean = sums.sum(1, keepdims=True)
    variance = (shares * (exact - mean[..., None]) ** 2).sum((1, 2))[:, None] + luck**2
    return torch.from_numpy((sums - mean * shares.sum(1)) / old[:, 0] / (np.sqrt(variance) + 1e-8))


def peak_of_penalty(probs: Tensor, advantages: Tensor, betas: Tensor) -> Tensor:
    """The `new` `[G, 3]` that maximises new · `advantages` - beta KL(`probs` || new) for each goat.

    At the peak the slope, advantages + beta probs / new, is the same for every action. Bisection
    finds the slope at which `new` adds up to 1. `betas` is `[G]`.
    """
    weights = (betas[:, None].double() * probs).numpy()
    behind = (advantages.amax(1, keepdim=True) - advantages).double().numpy()
    # The slope less the best advantage lies between these. It can be tiny, hence the logarithms.
    low, high = np.log(weights.min(1, keepdims=True)), np.log(weights.sum(1, keepdims=True))
    for _ in range(45):
        middle = (low + high) / 2
        new = weights / (np.exp(middle) + behind)
        too_much = new.sum(1, keepdims=True) > 1
        low, high = np.where(too_much, middle, low), np.where(too_much, high, middle)
    return torch.from_numpy(new / new.sum(1, keepdims=True))
