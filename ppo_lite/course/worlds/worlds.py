"""A `TabularMDP` as a Gymnasium environment, for `train` and `compare`."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from .cliff import make_cliff
from .mdp import TabularMDP, make_hill
from .scenery import frame


class TabularEnv(gym.Env):
    """Plays `mdp`. The observation is the number of the state. `render` shows the last move."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}

    def __init__(self, mdp: TabularMDP, render_mode: str | None = "rgb_array") -> None:
        self.mdp, self.render_mode = mdp, render_mode
        self.observation_space = gym.spaces.Discrete(len(mdp.states))
        self.action_space = gym.spaces.Discrete(len(mdp.actions))
        self.rewards = mdp.rewards.double().numpy()
        self.end_probs = np.broadcast_to(np.asarray(mdp.end_prob, float), len(mdp.states))
        # A uniform number falls between two of these thresholds with each state's probability.
        self.thresholds = mdp.transitions.double().cumsum(-1).numpy()[..., :-1]

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.state, self.last_move = 0, ""
        self.trail: list[int] = []
        return self.state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        where_to, ending = self.np_random.random(2)
        reward = float(self.rewards[self.state, action])
        ended = bool(ending < self.end_probs[self.state])
        self.trail.append(self.state)
        self.state = int((self.thresholds[self.state, action] <= where_to).sum())
        self.last_move = f"{self.mdp.actions[action]}: reward {reward:g}"
        return self.state, reward, ended, False, {}

    def render(self) -> Any:
        return frame(self.mdp, [*self.trail, self.state], self.last_move)

    def array_rules(self) -> "TabularRules | None":
        """For a stack of seeds. A subclass may have changed the rules, so it is stepped plainly."""
        return TabularRules(self) if type(self) is TabularEnv else None


class TabularRules:
    """The same rules for many environments at once."""

    time_limit = math.inf

    def __init__(self, plain: TabularEnv) -> None:
        self.plain = plain
        self.observation_space, self.action_space = plain.observation_space, plain.action_space

    def start(self, rng: np.random.Generator) -> np.ndarray:
        return np.zeros(1, int)

    def advance(self, states: np.ndarray, actions: np.ndarray, rngs: np.ndarray) -> tuple:
        where_to, ending = np.array([rng.random(2) for rng in rngs]).reshape(-1, 2).T
        plain, state = self.plain, states[:, 0]
        following = (plain.thresholds[state, actions] <= where_to[:, None]).sum(1, keepdims=True)
        return following, plain.rewards[state, actions], ending < plain.end_probs[state]

    def observe(self, states: np.ndarray) -> np.ndarray:
        return (states == np.arange(len(self.plain.mdp.states))).astype(np.float32)


def hill_env() -> TabularEnv:
    """The goat's hill. Pass this function, uncalled, wherever an environment is asked for."""
    return TabularEnv(make_hill())


def cliff_env() -> TabularEnv:
    """The goat's walk along the cliff, on a clear day. Pass it uncalled, like `hill_env`."""
    return TabularEnv(make_cliff())
