import itertools

import gymnasium as gym
import numpy as np
import pytest
from toys import TINY, Counter, start

import ppo_lite as ppo
from ppo_lite.study import evaluation


@pytest.fixture(scope="module")
def agent():
    return ppo.train("CartPole-v1", config=TINY).agent


def test_one_return_per_episode_with_no_favour_to_short_ones():
    lengths = itertools.cycle([1, 7])
    agent = ppo.Agent(start(Counter)[1])
    independent = type("Independent", (Counter,), {"metadata": {"independent_episodes": True}})
    returns = ppo.evaluate(agent, lambda: independent(next(lengths)), 70)
    assert sorted(returns) == [1] * 35 + [7] * 35


@pytest.mark.parametrize("stacked", [False, True])
def test_no_episode_is_cut_off_unasked(stacked, monkeypatch):
    monkeypatch.setattr(evaluation, "PATIENCE", 20)

    def score(env, **options):
        options |= {"episodes": 2, "n_jobs": 1, "stacked": stacked}
        return ppo.compare(env, {"a": ppo.Clip()}, TINY, 1, **options).scores["a"].item()

    independent = type("Independent", (Counter,), {"metadata": {"independent_episodes": True}})
    for long in (lambda: Counter(30), lambda: independent(30)):
        with pytest.raises(RuntimeError, match="not ended after 20 steps.*max_steps="):
            score(long)
        assert (score(long, max_steps=99), score(long, max_steps=25)) == (30, 25)
        assert score(lambda long=long: gym.wrappers.TimeLimit(long(), 99)) == 30
    assert score(lambda: Counter(20)) == 20


def test_an_endless_episode_is_cut_off_on_request():
    agent = ppo.Agent(start(Counter)[1])
    assert ppo.evaluate(agent, lambda: Counter(ending=()), 2, max_steps=9).tolist() == [9, 9]


def test_a_seed_fixes_sampled_episodes(agent):
    first, other, again = (ppo.evaluate(agent, "CartPole-v1", 9, s, False) for s in (1, 2, 1))
    assert first.tolist() == again.tolist() != other.tolist()


def test_acting_is_greedy_or_sampled(agent):
    obs = np.zeros(4)
    assert len({agent.act(obs) for _ in range(40)}) == 1
    assert {agent.act(obs, deterministic=False) for _ in range(60)} == {0, 1}


def test_mix_ups_are_explained(agent):
    with pytest.raises(ValueError, match="returns a pair"):
        agent.act(gym.make("CartPole-v1").reset())
    with pytest.raises(ValueError, match="this environment's are"):
        ppo.evaluate(agent, "Acrobot-v1")
    with pytest.raises(TypeError, match=r"run\.agent"):
        ppo.evaluate(ppo.Run(agent, {}), "CartPole-v1")
