"""`start=` goes on from an agent, and a run that blows up leaves a good one behind."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from toys import ROOT, TINY, Counter, tiny

import ppo_lite as ppo

OBS = [0.6, 0.8, -3]


@pytest.fixture(scope="module")
def agent():
    return ppo.train("Pendulum-v1", config=tiny(total_steps=2000, learning_rate=0.01)).agent


def equal(first, second):
    return all(map(torch.equal, first.policy.parameters(), second.policy.parameters()))


@pytest.mark.parametrize("loaded", [False, True])
def test_at_a_rate_of_zero_the_agent_comes_back(agent, loaded, tmp_path):
    agent.save(tmp_path / "a")
    old = ppo.load(tmp_path / "a") if loaded else agent
    config = ppo.Config(num_envs=1, horizon=8, minibatch_size=8, total_steps=8, learning_rate=0)
    new = ppo.train("Pendulum-v1", config=config, start=old).agent
    assert equal(new, agent) and new.policy.actions.log_std.any()
    assert new.reward_scale == agent.reward_scale != 1
    assert new.policy.normalizer.count == agent.policy.normalizer.count + 8
    assert new.value(OBS) == pytest.approx(agent.value(OBS), rel=0.02)


def test_it_learns_on_and_leaves_the_original_alone(agent):
    before = copy.deepcopy(agent)
    arms = {"on": ppo.Arm(ppo.Clip(), start=agent)}
    new = ppo.compare("Pendulum-v1", arms, TINY, 2, episodes=1, n_jobs=2).runs["on"][0].agent
    assert not equal(new, agent) and new.reward_scale == agent.reward_scale
    ppo.train("Pendulum-v1", config=TINY, start=agent)
    assert equal(agent, before) and agent.value(OBS) == before.value(OBS)


def test_memory_and_own_networks_come_along_and_the_result_can_be_saved(tmp_path):
    old = ppo.train(Counter, config=tiny(lstm_size=3), actor=nn.Linear).agent
    new = ppo.train(Counter, config=TINY, start=old).agent
    new.save(tmp_path / "a")
    assert equal(ppo.load(tmp_path / "a", actor=nn.Linear), new) and not equal(new, old)


def test_a_released_agent_can_be_resumed():
    old = ppo.load(ROOT / "tests" / "fixtures" / "agent_v1.npz")

    class Its(Counter):
        observation_space = old.policy.observation_space

        def reset(self, **options):
            return self.observation_space.sample(), super().reset(**options)[1]

        def step(self, action):
            return self.observation_space.sample(), *super().step(action)[1:]

    config = ppo.Config(horizon=16, total_steps=1, learning_rate=0)
    new = ppo.train(lambda: Its(action_space=old.policy.actions.space), config=config, start=old)
    assert equal(new.agent, old) and new.history["first_ratio_error"][0] < 1e-4


def test_what_cannot_go_together_is_explained(agent):
    for options, message in (
        ({"start": "agent.npz"}, "ppo.load"),
        ({"start": agent, "actor": nn.Linear}, "its own networks"),
        ({"start": agent, "config": tiny(hidden_sizes=(5,))}, r"hidden_sizes=\(8,\)"),
        ({"start": agent, "config": tiny(reward_scale=2)}, "reward_scale=None"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            ppo.train("Pendulum-v1", **options)


@pytest.mark.parametrize("culprit", ["objective", "environment"])
def test_a_nan_leaves_the_last_good_agent(culprit):
    agents, calls = [], []

    def objective(mb):
        calls.append(len(agents))
        return ppo.Clip()(mb) * (np.nan if culprit == "objective" and calls.count(2) > 2 else 1)

    def reward(r):
        return np.nan if culprit == "environment" and len(agents) == 2 else r

    with pytest.raises(FloatingPointError, match="step 128 is this error's .run") as caught:
        ppo.train(
            lambda: gym.wrappers.TransformReward(gym.make("Pendulum-v1"), reward),
            objective,
            TINY,
            callback=lambda agent, row: agents.append(copy.deepcopy(agent)),
        )
    run = caught.value.run
    assert run.history["steps"].tolist() == [64, 128] and equal(run.agent, agents[1])
    assert run.agent.value(OBS) == agents[1].value(OBS)
    assert len(ppo.train("Pendulum-v1", config=TINY, start=run.agent).history["kl"]) == 4
