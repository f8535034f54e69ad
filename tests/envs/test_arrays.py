"""Rules written on arrays give what the plain environments give, step for step."""

import gymnasium as gym
import numpy as np
import pytest

from ppo_lite.course import hill_env
from ppo_lite.envs.arrays import ArrayEnvs
from ppo_lite.envs.classic_control import rules_of
from ppo_lite.envs.making import make_env
from ppo_lite.envs.serial import SerialEnvs


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1", hill_env])
def test_every_step_equals_the_plain_environments(env):
    rules = rules_of(env) or env().array_rules()
    ours, plain = ArrayEnvs(rules, 5), SerialEnvs([make_env(env) for _ in range(5)])
    np.testing.assert_array_equal(ours.reset(7), plain.reset(7))
    ends, space = 0, gym.vector.utils.batch_space(plain.action_space, 5)
    space.seed(0)
    for _ in range(450):
        actions = space.sample()
        for mine, theirs in zip(ours.step(actions), plain.step(actions)):
            np.testing.assert_allclose(mine, theirs, rtol=1e-5, atol=1e-6)
        ends += np.count_nonzero(~ours.acting)
    assert ends >= 10


def test_only_an_unchanged_task_has_rules(monkeypatch):
    entry = gym.spec("Pendulum-v1").entry_point
    for name, more in (("Short", {"max_episode_steps": 7}), ("Moon", {"kwargs": {"g": 1.6}})):
        spec = gym.envs.registration.EnvSpec(f"{name}-v0", entry, **more)
        monkeypatch.setitem(gym.registry, spec.id, spec)
    assert rules_of("Short-v0").time_limit == 7
    assert rules_of("Moon-v0") is rules_of("Acrobot-v1") is None
