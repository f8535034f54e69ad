"""A `TabularMDP` as a Gymnasium environment, for `train` and `compare`."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw

from .mdp import TabularMDP, make_hill


class TabularEnv(gym.Env):
    """Plays `mdp`. The observation is the number of the state. `render` shows the last move."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}

    def __init__(self, mdp: TabularMDP, render_mode: str | None = "rgb_array") -> None:
        self.mdp, self.render_mode = mdp, render_mode
        self.observation_space = gym.spaces.Discrete(len(mdp.states))
        self.action_space = gym.spaces.Discrete(len(mdp.actions))
        self.rewards = mdp.rewards.double().numpy()
        # A uniform number falls between two of these thresholds with each state's probability.
        self.thresholds = mdp.transitions.double().cumsum(-1).numpy()[..., :-1]

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.state, self.last_move = 0, ""
        return self.state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        where_to, ending = self.np_random.random(2)
        reward = float(self.rewards[self.state, action])
        self.state = int((self.thresholds[self.state, action] <= where_to).sum())
        self.last_move = f"{self.mdp.actions[action]}: reward {reward:g}"
        return self.state, reward, bool(ending < self.mdp.end_prob), False, {}

    def render(self) -> Any:
        image = Image.new("RGB", (360, 200), "white")
        pen, count = ImageDraw.Draw(image), len(self.mdp.states)
        for state, name in enumerate(self.mdp.states):  # as stairs
            left, right, top = (
                360 * state / count,
                360 * (state + 1) / count,
                165 - 90 * state / count,
            )
            middle = (left + right) / 2
            pen.rectangle((left, top, right, 200), "#DDE5C0")
            pen.text((middle, 185), name, "#222222", anchor="mm", font_size=16)
            if state == self.state:
                pen.ellipse((middle - 16, top - 32, middle + 16, top), "#332288")
        pen.text((10, 10), self.last_move, "#222222", font_size=18)
        return np.asarray(image)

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
        return following, plain.rewards[state, actions], ending < plain.mdp.end_prob

    def observe(self, states: np.ndarray) -> np.ndarray:
        return (states == np.arange(len(self.plain.mdp.states))).astype(np.float32)


def hill_env() -> TabularEnv:
    """The goat's hill. Pass this function, uncalled, wherever an environment is asked for."""
    return TabularEnv(make_hill())
