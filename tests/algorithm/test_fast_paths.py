"""Where the package goes around a library's wrapper for speed, it must give the same results."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import TINY

import ppo_lite as ppo
from ppo_lite.actions import actions_for
from ppo_lite.plumbing.copies import Copies

CLASSES = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop, "sgd": torch.optim.SGD}


@pytest.mark.parametrize("max_norm", [0.1, 1000.0])
@pytest.mark.parametrize("kind", CLASSES)
def test_an_optimizer_moves_the_weights_as_torchs_class_does(kind, max_norm):
    with ppo.seeded(0):
        ours, inputs = ppo.mlp([3, 5, 2]), torch.randn(6, 7, 3)
    ours[0].bias.requires_grad_(False)
    theirs = copy.deepcopy(ours)
    optimizer = ppo.Optimizer(list(ours.parameters()), kind, 0.02, max_norm, 1e-3)
    reference = CLASSES[kind](theirs.parameters(), 0.01, **({} if kind == "sgd" else {"eps": 1e-3}))
    for step, x in enumerate(inputs):
        for network in (ours, theirs):  # every other step, the last layer gets no gradient
            (network if step % 2 else network[0])(x).square().sum().backward()
        length = torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm)
        reference.step()
        reference.zero_grad()
        assert optimizer.step(rate_scale=0.5) == pytest.approx(length.item(), rel=1e-5)
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert optimizer.step() == 0  # the gradient was cleared


def test_a_sliced_weight_moves_as_a_dense_one_does():
    sliced = torch.nn.Parameter(torch.arange(12.0).reshape(3, 4)[:, ::2])
    dense = torch.nn.Parameter(sliced.detach().clone())
    for weight in (sliced, dense):
        (weight * torch.tensor([1.0, -1.0])).sum().backward()
        ppo.Optimizer([weight], "adam", 0.1, None, 1e-5).step()
    assert not sliced.is_contiguous()
    torch.testing.assert_close(sliced, dense)


def test_lazy_layers_and_a_critic_without_weights_train():
    def mean(inputs, outputs):
        return torch.nn.AdaptiveAvgPool1d(1)

    run = ppo.train("CartPole-v1", config=TINY, actor=torch.nn.LazyLinear(2), critic=mean)
    assert run.history["kl"].min() > 0 == run.history["critic_grad_norm"].max()


def test_an_unknown_kind_of_optimizer_is_refused():
    with pytest.raises(ValueError, match="kind must be one of"):
        ppo.Optimizer([], "Adam", 0.1, None, 1e-5)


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

    ours, theirs = Copies([make() for _ in range(3)]), gym.vector.SyncVectorEnv([make] * 3)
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
