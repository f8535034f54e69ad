"""Small environments and settings that several test files share."""

from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

import ppo_lite as ppo
from ppo_lite.course.classroom.editions import find_sources, tags

ROOT = Path(__file__).parent.parent
SOURCES = find_sources(ROOT / "notebooks")
TINY = ppo.Config(
    num_envs=4, horizon=16, minibatch_size=32, epochs=2, total_steps=200, hidden_sizes=(8,)
)


def tiny(**changes):
    return replace(TINY, **changes)


def floats(values):
    return torch.tensor(values, dtype=torch.float32)


def same_weights(first, second):
    return all(map(torch.equal, first.agent.policy.parameters(), second.agent.policy.parameters()))


def run_cells(notebook, wanted):
    """Execute the cells that have one of the `wanted` tags, and return their namespace."""
    namespace = {}
    for cell in notebook.cells:
        if set(wanted) & set(tags(cell)):
            exec(cell.source, namespace)
    return namespace


class Counter(gym.Env):
    """Observes the step number, pays `reward` a step, and ends after `length` steps."""

    observation_space = gym.spaces.Box(0, np.inf, (1,))

    def __init__(self, length=2, ending=("terminated",), action_space=None, reward=1.0):
        self.action_space = action_space or gym.spaces.Discrete(2)
        self.length, self.ending, self.reward = length, ending, reward
        self.actions, self.closed = [], False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.actions.append(action)
        self.t += 1
        flags = [self.t == self.length and f in self.ending for f in ("terminated", "truncated")]
        return np.array([self.t], np.float32), self.pay(action), *flags, {}

    def pay(self, action):
        return self.reward

    def close(self):
        self.closed = True


class Recorded:
    """A factory that keeps the environments it made."""

    def __init__(self, **arguments):
        self.arguments, self.made = arguments, []

    def __call__(self):
        self.made.append(Counter(**self.arguments))
        return self.made[-1]


def start(env, config=TINY, **networks):
    envs = ppo.Envs(env, config.num_envs)
    with ppo.seeded(0):
        kind = ppo.RecurrentPolicy if config.lstm_size else ppo.Policy
        return envs, kind(envs.observation_space, envs.action_space, config, **networks)


OBSERVATION_SPACES = [
    gym.spaces.Box(0, 255, (2, 3, 2), np.uint8),
    gym.spaces.Box(-np.inf, np.inf, (), np.float64),
    gym.spaces.Discrete(3, start=-1),
    gym.spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 0]]),
    gym.spaces.MultiBinary([2, 2]),
    gym.spaces.Text(3, charset="zyxé"),
    gym.spaces.OneOf([gym.spaces.Discrete(2), gym.spaces.Box(0, 1, (3,))]),
    gym.spaces.Dict(
        [
            ("z", gym.spaces.Box(99, 101, (2,))),
            ("a", gym.spaces.Tuple([gym.spaces.Discrete(2), gym.spaces.MultiBinary(2)])),
        ]
    ),
]


class Sampler(Counter):
    """Observes random members of any space."""

    def __init__(self, space, **arguments):
        super().__init__(**arguments)
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), super().reset(seed=seed)[1]

    def step(self, action):
        return self.observation_space.sample(), *super().step(action)[1:]
