"""Initialisation, and the scaling of observations, rewards and advantages."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import Counter, floats, start, tiny

import ppo_lite as ppo
from ppo_lite.normalization import Normalizer


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.sampled_from([0, 1e4]))
def test_running_statistics_equal_those_of_all_the_data(sizes, offset):
    data = floats(np.random.default_rng(0).normal(offset, 3, (sum(sizes), 2)))
    normalizer = Normalizer(2)
    for part in data.split(sizes):
        normalizer.observe(part)
    assert torch.allclose(normalizer.mean, data.double().mean(0))
    assert torch.allclose(normalizer.var, data.double().var(0, correction=0))


def test_observations_are_standardised_and_clipped_and_calling_changes_nothing():
    normalizer = start(Counter, tiny(observation_clip=3))[1].normalizer
    normalizer.observe(floats([[98], [102]]))
    for _ in range(2):
        assert normalizer(floats([[100], [104], [0]])).flatten().tolist() == [0, 2, -3]


@pytest.mark.parametrize("init", ["orthogonal", "normc"])
def test_initial_weights(init):
    policy = start("CartPole-v1", tiny(init=init, hidden_sizes=(6, 6)))[1]
    hidden, head = policy.actor[2].weight, policy.actor[4].weight
    gram = hidden @ hidden.T
    assert torch.allclose(gram.diag(), torch.tensor(2.0 if init == "orthogonal" else 1.0))
    assert torch.allclose(gram, gram.diag().diag(), atol=1e-5) == (init == "orthogonal")
    assert head.shape == (2, 6) and torch.allclose(head.norm(dim=1), torch.tensor(0.01))


def test_advantages_are_normalised_on_request_and_targets_never():
    rollout = ppo.collect(*start("CartPole-v1"), 16)
    configs = (tiny(normalize_advantages=flag, reward_scale=1) for flag in (True, False))
    on, off = (ppo.make_batch(rollout, config) for config in configs)
    assert abs(on.advantages.mean()) < 1e-5 and off.advantages.mean() > 1
    assert torch.equal(on.returns, off.returns)


class OddUnits(Counter):
    """Pays for naming the side of a number that lies just above or below 1000."""

    observation_space = gym.spaces.Box(999, 1001, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.integers(2)
        return [999.9 + 0.2 * self.side], {}

    def step(self, action):
        return [1000], self.reward * (action == self.side), True, False, {}


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_default_scaling_copes_with_odd_units(unit):
    settings = {"horizon": 32, "total_steps": 3000, "learning_rate": 0.02}
    run = ppo.train(lambda: OddUnits(reward=unit), config=tiny(**settings))
    assert [run.agent.act([999.9]), run.agent.act([1000.1])] == [0, 1]
    assert run.agent.value([999.9]) == pytest.approx(unit, rel=0.15)
    assert run.history["first_ratio_error"].max() < 1e-5

    raw = tiny(normalize_observations=False, reward_scale=1, **settings)
    agent = ppo.train(lambda: OddUnits(reward=unit), config=raw).agent
    assert agent.act([999.9]) == agent.act([1000.1])
