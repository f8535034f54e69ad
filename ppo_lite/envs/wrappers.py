"""What has to be known about each layer of a wrapped environment."""

from typing import Any

import gymnasium as gym

RUNNING = {
    "obs_rms": "{} keeps statistics that are no part of the agent. Evaluating, watching or loading "
    "would start them afresh, and show the agent other numbers than it learnt on. Remove the "
    "wrapper: Config(normalize_observations=True) does its job, and is saved with the agent.",
    "return_rms": "{} rescales rewards as it goes, so returns would be reported in changing units. "
    "Remove the wrapper: Config(reward_scale=None) does its job, and reports true returns.",
}


def layers(env: Any) -> list[Any]:
    """From the outermost wrapper in to the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def refuse_running_statistics(env: Any) -> None:
    for layer in layers(env):
        for name, advice in RUNNING.items():
            if name in dir(layer) and getattr(layer, "update_running_mean", True):
                raise ValueError(advice.format(type(layer).__name__))


def has_independent_episodes(env: Any) -> bool:
    """Whether it is known that no episode depends on how many came before it."""
    return all(map(_forgets, layers(env)))


def _forgets(layer: Any) -> bool:
    if type(layer).__module__.startswith(("gymnasium.", "ppo_lite.")):
        return True
    own = getattr(layer, "metadata", {})
    if isinstance(layer, gym.Wrapper) and own is layer.env.metadata:
        return False  # that is the word of the environment inside it
    return bool(own.get("independent_episodes"))
