"""benchmarks/sides.py gives Stable-Baselines3 our settings, and measures both sides alike."""

import runpy

import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from toys import ROOT

import ppo_lite as ppo

sides = runpy.run_path(str(ROOT / "benchmarks" / "sides.py"))
CONFIG = ppo.Config(
    num_envs=4,
    horizon=200,
    minibatch_size=800,
    epochs=1,
    total_steps=800,
    reward_scale=0.1,
    normalize_observations=False,
)


@pytest.mark.parametrize("side", ["ours", "theirs"])
def test_returns_are_reported_in_the_environments_units(side):
    result = sides[side]("Pendulum-v1", CONFIG, 0)
    assert result.steps.tolist() == [800] and -1800 < result.returns[0] < -800
    assert -1800 < sides["final_return"]("Pendulum-v1", result, episodes=4) < -800


def test_sb3_gets_our_units_of_action_and_reward():
    plain, envs = (make_vec_env("Pendulum-v1", 1, seed=0) for _ in range(2))
    scaled = sides["_OurUnits"](envs, 0.1)
    assert np.array_equal(plain.reset(), scaled.reset())
    obs, rewards, _, _ = plain.step(np.array([[1.0]]))
    our_obs, our_rewards, _, _ = scaled.step(np.array([[0.5]]))
    assert np.array_equal(obs, our_obs) and our_rewards == pytest.approx(0.1 * rewards)
