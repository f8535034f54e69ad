"""The rules of Gymnasium's Pendulum and CartPole on arrays. The constants come from Gymnasium.

Gymnasium has no vector Pendulum. Its vector CartPole draws all starts from one generator, so runs
that train together would affect each other. A test holds both to the plain ones, step for step.
"""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv

from .arrays import Rules


class _Classic:
    def __init__(self, plain: Any, time_limit: float) -> None:
        self.plain, self.time_limit = plain, time_limit
        self.observation_space, self.action_space = plain.observation_space, plain.action_space


class PendulumRules(_Classic):
    """A state is the angle from upright, and its rate of change."""

    def start(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform((-math.pi, -1), (math.pi, 1))

    def advance(self, states: np.ndarray, actions: np.ndarray, rngs: np.ndarray) -> tuple:
        p, (angle, spin) = self.plain, states.T
        torque = actions[:, 0].clip(-p.max_torque, p.max_torque)
        tilt = (angle + math.pi) % (2 * math.pi) - math.pi
        costs = tilt**2 + 0.1 * spin**2 + 0.001 * torque**2
        push = 3 * p.g / (2 * p.l) * np.sin(angle) + 3 / (p.m * p.l**2) * torque
        spin = (spin + push * p.dt).clip(-p.max_speed, p.max_speed)
        return np.array([angle + spin * p.dt, spin]).T, -costs, np.zeros(len(states), dtype=bool)

    def observe(self, states: np.ndarray) -> np.ndarray:
        angle, spin = states.T
        return np.array([np.cos(angle), np.sin(angle), spin], np.float32).T


class CartPoleRules(_Classic):
    """A state is the cart's position and speed, and the pole's angle and its rate of change."""

    def start(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-0.05, 0.05, 4)

    def advance(self, states: np.ndarray, actions: np.ndarray, rngs: np.ndarray) -> tuple:
        p, (_, speed, angle, spin) = self.plain, states.T
        sin, cos, force = np.sin(angle), np.cos(angle), (2 * actions - 1) * p.force_mag
        push = (force + p.polemass_length * spin**2 * sin) / p.total_mass
        inertia = p.length * (4 / 3 - p.masspole * cos**2 / p.total_mass)
        turning = (p.gravity * sin - cos * push) / inertia
        speeding = push - p.polemass_length * turning * cos / p.total_mass
        states = states + p.tau * np.array([speed, speeding, spin, turning]).T
        out = (abs(states[:, 0]) > p.x_threshold) | (abs(states[:, 2]) > p.theta_threshold_radians)
        return states, np.ones(len(states)), out

    def observe(self, states: np.ndarray) -> np.ndarray:
        return states.astype(np.float32)


def rules_of(env: Any) -> Rules | None:
    """The rules of a registered id, if nothing but its time limit sets it apart from ours."""
    spec = gym.registry.get(env) if isinstance(env, str) else None
    if spec is None or spec.kwargs or spec.additional_wrappers:
        return None
    for plain, rules in ((PendulumEnv, PendulumRules), (CartPoleEnv, CartPoleRules)):
        if spec.entry_point == f"{plain.__module__}:{plain.__name__}":
            return rules(plain(), spec.max_episode_steps or math.inf)
    return None
