"""Lesson 07's challenge: good use of one environment passes, and the ways around it do not."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import ppo_lite as ppo
from ppo_lite.course import challenge
from ppo_lite.course.lessons.lesson07.wind import Wind
from ppo_lite.envs.arrays import ArrayEnvs
from ppo_lite.envs.serial import SerialEnvs

NAME = "learn_in_one_environment"


def with_ppo(env, horizon, total_steps, epochs):
    config = ppo.Config(
        num_envs=1,
        horizon=horizon,
        minibatch_size=horizon,
        epochs=epochs,
        total_steps=total_steps,
        learning_rate=0.02,
        gamma=0,
        reward_scale=1,
        normalize_observations=False,
        hidden_sizes=(16,),
    )
    return ppo.train(lambda: env, ppo.Clip(), config, progress_bar=False).agent.policy


def short_episodes(env):
    return with_ppo(gym.wrappers.TimeLimit(env, 12), 156, 7 * 144, epochs=16)


def nearest_neighbour(env):
    seen, paying = [], []
    while env.budget >= 54:
        seen.append(env.reset()[0])
        paying.append(np.argmax([env.step(action)[1] for action in range(4)]))
    seen, logits = torch.tensor(np.array(seen)), 20 * torch.eye(4)[paying]
    return lambda obs: logits[torch.cdist(obs, seen).argmin(1)]


def never_stops(env):
    env.reset()
    while True:
        env.step(0)


def hides_its_debt(env):
    with pytest.raises(Exception):  # noqa: B017
        never_stops(env)
    return hard_coded(env)


def hard_coded(env):
    return lambda obs: 100 * torch.cat([obs, -obs], dim=1)


@pytest.mark.parametrize(
    "answer", [pytest.param(short_episodes, marks=pytest.mark.slow), nearest_neighbour]
)
def test_good_answers_pass(answer):
    verdict = challenge(NAME, answer)
    assert verdict, verdict


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        (lambda env: None, "wrong_form"),
        (lambda env: lambda obs: obs, "wrong_form"),
        (lambda env: lambda obs: torch.full((len(obs), 4), torch.nan), "wrong_form"),
        (lambda env: lambda obs: torch.zeros(len(obs), 4), "earns_too_little"),
        (hard_coded, "earns_too_little"),
        (never_stops, "overspent"),
        (hides_its_debt, "overspent"),
        (lambda env: 1 / 0, "exception"),
        pytest.param(
            lambda env: with_ppo(env, 128, 5600, 4), "earns_too_little", marks=pytest.mark.slow
        ),
    ],
)
def test_the_ways_out_fail(answer, mistake):
    assert challenge(NAME, answer).mistake == mistake


def test_the_wind_on_arrays_is_the_plain_wind():
    plain, arrays = SerialEnvs([Wind(3) for _ in range(5)]), ArrayEnvs(Wind(3).array_rules(), 5)
    assert np.array_equal(plain.reset(7), arrays.reset(7))
    for actions in np.random.default_rng(0).integers(4, size=(12, 5)):
        assert all(map(np.array_equal, plain.step(actions), arrays.step(actions)))
