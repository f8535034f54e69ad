"""Train with ppo-lite or with Stable-Baselines3 (SB3), and measure both in the same way.

Both have separate tanh networks for the actor and the critic, and both keep their diagnostics on.
A time is the wall time from making the environments to the end of training, on one thread.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

import ppo_lite as ppo


class Result(NamedTuple):
    seconds: float
    steps: np.ndarray
    """At the end of each rollout."""
    returns: np.ndarray
    """The mean over the episodes that ended in each rollout. NaN if none did."""
    act: Callable[[np.ndarray], np.ndarray]
    """Observations `[N, D]` -> the likeliest actions, in the environment's units."""


def ours(task: str, config: ppo.Config, seed: int) -> Result:
    start = time.perf_counter()
    run = ppo.train(task, ppo.Clip(), config, seed, progress_bar=False)
    seconds, policy = time.perf_counter() - start, run.agent.policy

    @torch.no_grad()
    def act(obs: np.ndarray) -> np.ndarray:
        return policy.actions.to_env(policy.distribution(policy(torch.from_numpy(obs))).mode)

    return Result(seconds, run.history["steps"], run.history["episode_return"], act)


def theirs(task: str, config: ppo.Config, seed: int, our_units: bool = True, **more: Any) -> Result:
    """SB3 on the settings of `config`. Keywords go to its `PPO`."""
    if config.normalize_observations or config.reward_scale is None:
        raise ValueError("SB3's normalisers differ from ours. Compare with fixed scales.")
    c, log = config, _EpisodeLog()
    with ppo.seeded(seed):  # one thread
        start = time.perf_counter()
        envs: Any = make_vec_env(task, c.num_envs, seed)
        envs = _OurUnits(envs, c.reward_scale) if our_units else envs
        model = PPO(
            "MlpPolicy",
            envs,
            learning_rate=_schedule(c.learning_rate, c.anneal_learning_rate),
            clip_range=_schedule(ppo.Clip().epsilon, c.anneal_clip),
            n_steps=c.horizon,
            batch_size=c.minibatch_size,
            n_epochs=c.epochs,
            gamma=c.gamma,
            gae_lambda=c.gae_lambda,
            ent_coef=c.entropy_coef,
            max_grad_norm=c.max_grad_norm or np.inf,
            target_kl=c.max_kl and c.max_kl / 1.5,  # it stops at 1.5 times its target
            policy_kwargs={"net_arch": list(c.hidden_sizes)},
            seed=seed,
            device="cpu",
            **more,
        ).learn(c.total_steps, log)
        seconds = time.perf_counter() - start

    def act(obs: np.ndarray) -> np.ndarray:
        return model.predict(obs, deterministic=True)[0] * getattr(envs, "radius", 1)

    return Result(seconds, *np.array(log.rows).T, act)


def final_return(task: str, result: Result, episodes: int = 50) -> float:
    """With the likeliest actions, and from the same starting states for every run."""
    envs = gym.make_vec(task, episodes)
    obs, totals, running = envs.reset(seed=10**6)[0], np.zeros(episodes), np.ones(episodes, bool)
    while running.any():
        obs, rewards, terminated, truncated, _ = envs.step(result.act(obs))
        totals += rewards * running
        running &= ~(terminated | truncated)
    envs.close()
    return float(totals.mean())


def _schedule(start: float, anneal: bool) -> Any:
    return (lambda remaining: start * max(remaining, 0)) if anneal else start


class _OurUnits(VecEnvWrapper):
    """Scales rewards, and makes a symmetric Box run from -1 to 1, as ppo-lite does."""

    def __init__(self, envs: VecEnv, reward_scale: float) -> None:
        space = envs.action_space
        self.reward_scale, self.radius = reward_scale, getattr(space, "high", 1)
        if isinstance(space, gym.spaces.Box):
            space = gym.spaces.Box(-1, 1, space.shape)
        super().__init__(envs, action_space=space)

    def reset(self) -> Any:
        return self.venv.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(actions * self.radius)

    def step_wait(self) -> Any:
        obs, rewards, done, infos = self.venv.step_wait()
        return obs, rewards * self.reward_scale, done, infos


class _EpisodeLog(BaseCallback):
    """The `steps` and `episode_return` of our history, for SB3."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[int, float]] = []
        self.ended: list[float] = []

    def _on_step(self) -> bool:
        self.ended += [info["episode"]["r"] for info in self.locals["infos"] if "episode" in info]
        return True

    def _on_rollout_end(self) -> None:
        self.rows.append((self.num_timesteps, np.mean(self.ended) if self.ended else np.nan))
        self.ended = []
