import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.buffers import RolloutBuffer
from toys import floats

import ppo_lite as ppo
from ppo_lite.course import make_hill


@st.composite
def rollouts(draw):
    steps, envs = draw(st.integers(1, 9)), draw(st.integers(1, 4))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rewards, values, next_values = (floats(rng.normal(size=(steps, envs))) for _ in range(3))
    terminated, truncated = (torch.tensor(rng.random((steps, envs)) < 0.25) for _ in range(2))
    next_values[:-1] = torch.where((terminated | truncated)[:-1], next_values[:-1], values[1:])
    gamma, lam = (draw(st.sampled_from([0.0, 0.5, 0.93, 1.0])) for _ in range(2))
    return rewards, values, next_values, terminated, truncated, gamma, lam


@pytest.mark.parametrize(
    ("rewards", "next_values", "ends", "expected"),
    [
        ([1], [10], "|", [6]),  # a time limit bootstraps
        ([1, 100], [0, 0], "|.", [1, 100]),  # and cuts the sum
        ([1, 1, 1], [0, 0, 0], ".x.", [1.5, 1, 1]),
        ([1], [10], ".", [6]),  # so does the end of a rollout
        ([1], [10], "x", [1]),
        ([1], [10], "b", [1]),  # both flags: terminated wins
        ([1], [float("nan")], "x", [1]),  # a terminal state's value is never read
        ([0, 1], [0, 0], "..", [0.5, 1]),
    ],
)
def test_boundaries(rewards, next_values, ends, expected):
    terminated, truncated = (torch.tensor([[e in f] for e in ends]) for f in ("xb", "|b"))
    rewards, next_values = floats(rewards)[:, None], floats(next_values)[:, None]
    result = ppo.gae(rewards, 0 * rewards, next_values, terminated, truncated, 0.5, 1.0)
    assert result[:, 0].tolist() == expected


@given(rollouts())
def test_gae_is_the_weighted_mean_of_n_step_estimates(rollout):
    rewards, values, next_values, terminated, truncated, gamma, lam = rollout
    before = [tensor.clone() for tensor in rollout[:5]]
    result = ppo.gae(*rollout)
    for t, n in np.ndindex(*rewards.shape):
        earned, expected = 0.0, 0.0
        for k in range(t, len(rewards)):
            earned += gamma ** (k - t) * rewards[k, n]
            rest = 0 if terminated[k, n] else gamma ** (k - t + 1) * next_values[k, n]
            last = terminated[k, n] or truncated[k, n] or k == len(rewards) - 1
            expected += lam ** (k - t) * (1 if last else 1 - lam) * (earned + rest - values[t, n])
            if last:
                break
        assert result[t, n].item() == pytest.approx(float(expected), abs=1e-4)
    assert all(map(torch.equal, before, rollout))


@given(rollouts())
def test_gae_matches_stable_baselines3(rollout):
    rewards, values, next_values, terminated, truncated, gamma, lam = rollout
    space, done = gym.spaces.Discrete(2), (terminated | truncated).numpy()
    buffer = RolloutBuffer(len(rewards), space, space, "cpu", lam, gamma, rewards.shape[1])
    # Its collector folds the time-limit bootstrap into the reward.
    buffer.rewards[:] = (rewards + gamma * next_values * (truncated & ~terminated)).numpy()
    buffer.values[:] = values.numpy()
    buffer.episode_starts[1:] = done[:-1]
    buffer.compute_returns_and_advantage(next_values[-1], done[-1])
    np.testing.assert_allclose(ppo.gae(*rollout).numpy(), buffer.advantages, atol=1e-4)


@pytest.mark.parametrize("lam", [0.0, 0.7, 1.0])
def test_gae_with_exact_values_averages_to_the_exact_advantage(lam):
    hill, probs = make_hill(), floats([[0.3, 0.7], [0.4, 0.6], [0.8, 0.2]])
    with ppo.seeded(0):
        ep = hill.sample(probs, 8000)
    v = hill.values(probs)
    flags = ep.done, torch.zeros_like(ep.done)
    result = ppo.gae(ep.rewards, v[ep.states], v[ep.next_states], *flags, hill.gamma, lam)
    for s, a in np.ndindex(3, 2):
        mean = result[ep.alive & (ep.states == s) & (ep.actions == a)].mean()
        assert mean.item() == pytest.approx(hill.advantages(probs)[s, a].item(), abs=0.25)


def test_gae_refuses_shapes_that_would_broadcast():
    x, flags = torch.zeros(3, 2), torch.zeros(3, 2, dtype=torch.bool)
    with pytest.raises(ValueError, match=r"values is \[3, 1\]"):
        ppo.gae(x, x[:, :1], x, flags, flags, 0.9, 0.9)


def test_normalisation():
    assert ppo.normalize_advantages(floats([1, 5])).tolist() == [-1, 1]
    assert ppo.normalize_advantages(floats([3])).tolist() == [0]
    with warnings.catch_warnings(action="ignore"):  # torch's, of a deviation of nothing
        assert ppo.normalize_advantages(floats([])).tolist() == []


@pytest.mark.parametrize("value", [0.35, 0.1, -7.3, 1234.567])
@pytest.mark.parametrize("size", [3, 7, 8, 100])
def test_equal_advantages_become_zero_whatever_their_rounding(value, size):
    assert not ppo.normalize_advantages(torch.full((size,), value)).any()
    spread = ppo.normalize_advantages(floats([value, value * 1.001]))
    assert spread.abs().tolist() == pytest.approx([1, 1], rel=1e-2)
