"""Environments as people really write them, and every kind of space."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import OBSERVATION_SPACES, TINY, Counter, Recorded, Sampler, same_weights, start, tiny

import ppo_lite as ppo
from ppo_lite.envs.observations import flatten

LEARN = tiny(horizon=32, minibatch_size=64, total_steps=2500, learning_rate=0.03)
ZERO = np.zeros(1)


@pytest.mark.parametrize(
    ("space", "goal", "tolerance"),
    [
        (spaces.MultiDiscrete([2, 4], start=[5, -2]), [6, -1], 0),
        (spaces.MultiDiscrete([[2, 3], [3, 2]], dtype=np.int8), [[1, 2], [0, 1]], 0),
        (spaces.MultiBinary(3), [1, 0, 1], 0),
        (spaces.MultiBinary([2, 2]), [[1, 0], [0, 1]], 0),
        (spaces.Box(100, 101, (1,)), [100.8], 0.1),
        (spaces.Box(0, 1000, (2, 1), np.float64), [[200], [700]], 100),
        (spaces.Box(50, np.inf, (1,)), [52], 0.4),
        (spaces.Box(-np.inf, np.inf, (1,)), [-1], 0.4),
        (spaces.Box(0, 4, (1,), np.uint8), [3], 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_kind_of_action_is_learned_and_stays_in_its_space(space, goal, tolerance):
    class Aim(Counter):  # its step() asserts that the action is in the space
        def pay(self, action):
            return -np.abs(action - np.array(goal)).sum()

    run = ppo.train(lambda: Aim(1, action_space=space), ppo.AdaptiveKL(0.03), LEARN)
    action = run.agent.act(ZERO)
    assert space.contains(action) and np.abs(action - np.array(goal)).max() <= tolerance
    assert run.history["first_ratio_error"].max() < 1e-5


def test_several_choices_add_up_their_log_probabilities_and_entropies():
    policy = start(lambda: Counter(action_space=spaces.MultiDiscrete([2, 3])))[1]
    uniform = policy.distribution(policy.actions(torch.zeros(1, 5)))
    assert uniform.log_prob(torch.tensor([[1, 2]])).item() == pytest.approx(-math.log(6))
    assert uniform.entropy().item() == pytest.approx(math.log(6))


@pytest.mark.parametrize("space", OBSERVATION_SPACES, ids=lambda space: type(space).__name__)
def test_observations_flatten_as_in_gymnasium_and_train(space):
    space.seed(0)
    for obs in (space.sample() for _ in range(5)):
        np.testing.assert_allclose(flatten(space, obs), spaces.flatten(space, obs), rtol=1e-6)
    agent = ppo.train(lambda: Sampler(space), config=TINY).agent
    assert agent.act(obs) in (0, 1) and math.isfinite(agent.value(obs))


class Loose:
    """No base class, no close(), lists for arrays, and a reset() that drops its seed."""

    observation_space = spaces.Box(0, 9, (2,), np.uint8)
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return [0, 0], {}

    def step(self, action):
        roll = self.np_random.integers(9)
        return (roll, 1.0), np.array([roll * action]), int(roll > 5), None, {"note": roll or "x"}


def test_a_loosely_written_environment_trains_repeatably():
    assert same_weights(ppo.train(Loose, config=TINY), ppo.train(Loose, config=TINY))


def test_an_id_that_only_this_process_knows_reaches_the_workers():
    class Local(Counter):
        pass

    gym.register("OnlyHere-v0", lambda: Local(ending=()), max_episode_steps=3)
    result = ppo.compare("OnlyHere-v0", {"clip": ppo.Clip()}, TINY, seeds=2, n_jobs=2)
    assert result.scores["clip"].tolist() == [3, 3]


def broken(**parts):
    return type("Broken", (Counter,), parts)


def four_values(self, action):
    return ZERO, 0.0, False, {}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (broken(step=four_values), "old gym API"),
        (lambda: gym.wrappers.TimeLimit(broken(step=four_values)(), 5), "old gym API"),
        (broken(reset=lambda self: ZERO), r"reset\(self, seed=None"),
        (broken(reset=lambda self, seed=None: ZERO), r"pair \(obs, info\)"),
        (broken(reset=lambda self, seed=None: ([1, 2], {})), "does not fit its space"),
        (broken(reset=lambda self, seed=None: ([np.inf], {})), "an observation .* after 0 steps"),
        (broken(pay=lambda self, _: math.inf if self.t == 2 else 0), "a reward .* after 8 steps"),
        (broken(pay=lambda self, _: None), "reward must be a single number"),
        (broken(observation_space=spaces.Discrete(3, start=1)), "does not fit its space"),
        (broken(observation_space=spaces.Sequence(spaces.Discrete(2))), "of fixed size"),
        (lambda: None, "has no observation_space"),
    ],
)
def test_a_departure_from_the_api_is_named(env, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ppo.train(env, config=TINY)


@pytest.mark.parametrize("fault", [{"reward": math.nan}, {"action_space": spaces.Text(2)}])
def test_environments_are_closed_after_an_error(fault):
    factory = Recorded(**fault)
    with pytest.raises(ValueError):
        ppo.train(factory, config=TINY)
    assert len(factory.made) == 4 and all(env.closed for env in factory.made)
