"""The cliff's exact answers, against counting by hand, sampling and its own environment."""

import numpy as np
import pytest
import torch

import ppo_lite as ppo
from ppo_lite.course import CAUTIOUS, TabularEnv, cliff_env, make_cliff
from ppo_lite.envs.arrays import ArrayEnvs

CLIFF, WINDY = make_cliff(), make_cliff(gust=0.2)
EDGE = torch.eye(3)[[2] * 30 + [1] * 20]  # seaward until the richest grass, and then straight


def in_fog(probs):
    return CLIFF.expected_return(CLIFF.in_fog(probs)).item()


def test_returns_that_can_be_counted_by_hand():
    assert CLIFF.expected_return(EDGE).item() == pytest.approx(0 + 1 + 2 + 7 * 3)
    assert [in_fog(probs) for probs in torch.eye(3)] == pytest.approx([0, 0, 0 + 1 + 2 + 3 - 10])
    assert (
        CLIFF.fall_probability(EDGE) == 0 and CLIFF.fall_probability(CLIFF.in_fog([0, 0, 1])) == 1
    )
    one_row = make_cliff(grass=[1], length=3, gust=0.5)
    value = one_row.expected_return(one_row.in_fog([0, 1, 0])).item()
    assert value == pytest.approx(0.5 * (1 - 10) + 0.25 * (2 - 10) + 0.25 * 3)


def test_walks_have_the_exact_mean_and_visits():
    probs = WINDY.in_fog(CAUTIOUS)
    with ppo.seeded(0):
        walks = WINDY.sample(probs, 20_000)
    returns = walks.rewards.sum(0)
    assert len(walks.states) == 10 and (walks.done.sum(0) == 1).all()
    assert abs(returns.mean() - WINDY.expected_return(probs)) < 0.15
    visits = walks.states[walks.alive].bincount(minlength=50) / 20_000
    assert torch.allclose(visits, WINDY.visitation(probs), atol=0.015)


def test_the_environment_ends_in_the_sea_or_after_the_last_column():
    for action, expected in ((2, [0, 1, 2, 3, -10]), (1, [0] * 10)):
        env = cliff_env()
        env.reset(seed=0)
        _, rewards, ended, *_ = zip(*(env.step(action) for _ in expected))
        assert list(rewards) == expected and ended.index(True) == len(expected) - 1


def test_the_array_rules_are_the_environments():
    for seed in range(20):
        plain = TabularEnv(WINDY)
        arrays, ended = ArrayEnvs(plain.array_rules(), 1), False
        plain.reset(seed=seed), arrays.reset(seed)
        while not ended:
            state, reward, ended, *_ = plain.step(1 + seed % 2)
            obs, rewards, terminated, _ = arrays.step(np.array([1 + seed % 2]))
            assert (obs.argmax(), rewards[0], terminated[0]) == (state, reward, ended)


def test_the_first_step_in_fog_is_the_policy_gradient():
    logits = torch.tensor(CAUTIOUS).log()
    exact = CLIFF.gradient(logits.expand(50, 3)).sum(0)
    path = CLIFF.update_in_fog(ppo.Unclipped(), 0, steps=1, learning_rate=1, walks=20_000)
    moved = path[1].log() - logits
    steps_a_walk = CLIFF.visitation(CLIFF.in_fog(CAUTIOUS)).sum()
    assert torch.allclose(moved - moved.mean(), exact / steps_a_walk, atol=0.01)


def test_only_the_unrestrained_step_ends_below_its_start():
    free, penalised, clipped = (
        in_fog(CLIFF.update_in_fog(objective, 0)[-1])
        for objective in (ppo.Unclipped(), ppo.FixedKL(2), ppo.Clip())
    )
    assert free < 0 < in_fog(CAUTIOUS) < min(penalised, clipped)


@pytest.mark.parametrize("old", [(0.5, 0.5, 0), (0.5, 0.5), (0.5, 0.4, 0.3)])
def test_an_old_goat_that_is_no_policy_is_refused(old):
    with pytest.raises(ValueError, match="three probabilities"):
        CLIFF.update_in_fog(ppo.Clip(), 0, old)


@pytest.mark.parametrize("settings", [{"gust": 10}, {"length": 0}])
def test_an_impossible_coast_is_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        make_cliff(**settings)
