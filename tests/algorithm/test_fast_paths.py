"""Where the package goes around a library's wrapper for speed, it must give the same results."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import TINY

import ppo_lite as ppo
from ppo_lite.actions import actions_for
from ppo_lite.envs.serial import SerialEnvs


def test_a_sliced_weight_moves_as_a_dense_one_does():
    def actor(sliced):
        layer, weight = torch.nn.Linear(4, 2), (torch.arange(16.0).reshape(2, 8) / 50)[:, ::2]
        layer.weight, layer.bias = torch.nn.Parameter(weight if sliced else weight.clone()), None
        return layer

    sliced, dense = (
        ppo.train("CartPole-v1", config=TINY, actor=lambda *_, s=s: actor(s)).agent.policy.actor
        for s in (True, False)
    )
    assert not sliced.weight.is_contiguous()
    torch.testing.assert_close(sliced.weight, dense.weight)


def test_lazy_layers_and_a_critic_without_weights_train():
    def mean(inputs, outputs):
        return torch.nn.AdaptiveAvgPool1d(1)

    run = ppo.train("CartPole-v1", config=TINY, actor=torch.nn.LazyLinear(2), critic=mean)
    assert run.history["kl"].min() > 0 == run.history["critic_grad_norm"].max()


@pytest.mark.parametrize(
    "space", [spaces.Discrete(3), spaces.MultiDiscrete([2, 4]), spaces.Box(-1, 1, (2,))], ids=str
)
def test_samples_follow_the_distribution_that_scores_them(space):
    actions = actions_for(space)
    with ppo.seeded(0), torch.no_grad():
        for weight in actions.parameters():
            weight.normal_(std=0.3)
        params = actions(torch.randn(1, actions.size)).expand(40_000, -1)
        ours, theirs = actions.sample(params), actions.distribution(params).sample()
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    torch.testing.assert_close(
        actions.log_prob(params, ours), actions.distribution(params).log_prob(ours)
    )
    for threshold in (-1, 0, 1, 2):
        shares = [(samples > threshold).float().mean(0) for samples in (ours, theirs)]
        torch.testing.assert_close(*shares, atol=0.015, rtol=0)


def test_copies_step_and_reset_as_gymnasiums_vector_environment_does():
    def make():
        return gym.make("CartPole-v1", max_episode_steps=14)

    ours, theirs = SerialEnvs([make() for _ in range(3)]), gym.vector.SyncVectorEnv([make] * 3)
    assert np.array_equal(ours.reset(5), theirs.reset(seed=5)[0])
    flags = np.zeros(2)
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        step = ours.step(actions)
        assert all(map(np.array_equal, step, theirs.step(actions)))
        flags += np.sum(step[2:], axis=1)
    assert flags.all()


def test_copies_with_different_spaces_are_refused():
    ids = iter(["CartPole-v1", "Acrobot-v1"])
    with pytest.raises(ValueError, match="same spaces"):
        ppo.Envs(lambda: gym.make(next(ids)), 2)
