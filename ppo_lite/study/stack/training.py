"""`train` and `evaluate`, for a stack of seeds."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...advantages import AdvantageFn, gae
from ...batch import Batch, make_batch
from ...bookkeeping.history import Callback, History
from ...bookkeeping.run import Run
from ...config import Config
from ...envs import EnvSource
from ...envs.making import close
from ...objectives import Objective
from ...optimizers import optimizer_settings
from ...policy import Policy
from ...rollout import Rollout, adapt_reward_scale
from ...utils.seeding import seeded
from ..evaluation import allowed_steps, evaluate, groups_of, unless_independent
from ..pickling import own_copy
from .environments import StackedEnvs
from .generators import Generators
from .networks import StackedPolicy
from .optimizers import StackedOptimizer
from .updating import RunUpdate, update_stack


def check_stackable(config: Config, options: dict[str, Any]) -> None:
    """`options` are keywords for `train`."""
    given = {name for name, value in options.items() if value is not None}
    reasons = [f"{name}=" for name in sorted(given - {"advantage_fn", "callback"})]
    reasons += [f"Config.{name}" for name in ("lstm_size", "central_critic") if vars(config)[name]]
    if reasons:
        raise ValueError(
            f"Runs with {' and '.join(reasons)} cannot be stacked: a stack holds only the default "
            "feed-forward networks of one agent. Leave stacked=True out."
        )


def most_in_a_stack(config: Config) -> int:
    """More runs would be no faster, and more samples would only take memory."""
    return max(1, min(32, 2**16 // (config.num_envs * config.horizon)))


def train_stack(
    env: EnvSource,
    objective: Objective,
    config: Config,
    seeds: Sequence[int],
    report: Callable[[int, dict[str, float]], object] | None = None,
    advantage_fn: AdvantageFn = gae,
    callback: Callback | None = None,
) -> list[Run]:
    """A run for each of `seeds`. `report` is told the seed and the row of every iteration."""
    generators = [Generators(seed) for seed in seeds]
    objectives = [own_copy(objective) for _ in seeds]
    advantage_fns = [own_copy(advantage_fn) for _ in seeds]
    with seeded(0), ExitStack() as opened:  # for its single thread
        envs = StackedEnvs(env, config.num_envs, generators, opened)
        histories = []
        for rngs in generators:
            with rngs:
                history = History(Policy(*envs.spaces, config), 1, own_copy(callback))
            history.listeners += [partial(report, rngs.seed)] if report else []
            histories.append(history)
        policy = StackedPolicy([history.agent.policy for history in histories])
        optimizers = {
            part: StackedOptimizer(policy.weights[part], settings, config.optimizer_epsilon)
            for part, settings in optimizer_settings(config).items()
        }

        steps, playing = np.zeros(len(seeds), int), np.ones(len(seeds), bool)
        while playing.any():
            progress = (steps / config.total_steps).tolist()
            rollouts = _collect(envs, policy, config.horizon, playing)
            steps += [int(rollout.valid.sum()) for rollout in rollouts]
            batches = _make_batches(rollouts, config, generators, advantage_fns)
            updates = [
                RunUpdate(rngs, batch, own, config, share)
                for rngs, batch, own, share in zip(generators, batches, objectives, progress)
            ]
            for run, diagnostics in update_stack(policy, optimizers, updates, config).items():
                own = objectives[run]
                with generators[run]:
                    histories[run].record(int(steps[run]), rollouts[run], own, diagnostics)
                    if hasattr(own, "adapted"):
                        objectives[run] = own.adapted(diagnostics["kl"])
            playing = (steps < config.total_steps) & [not each.stopped for each in histories]
    policy.release()
    return [history.run() for history in histories]


@torch.no_grad()
def _collect(
    envs: StackedEnvs, policy: StackedPolicy, horizon: int, playing: np.ndarray
) -> list[Rollout]:
    """Each run's rollout. That of a run that is not `playing` has no valid step."""
    seen, rows, returns, ended = [envs.obs], [], [], []
    for _ in range(horizon):
        params, actions = policy.sample(seen[-1], envs.generators, playing)
        rows.append((params, actions, *envs.step(actions, playing)))
        seen.append(envs.obs)
        returns.append(envs.returns)
        ended.append(envs.ended)

    params, actions, *outcome, valid = (torch.stack(field, dim=1) for field in zip(*rows))
    valid &= torch.from_numpy(playing)[:, None, None]
    obs = torch.stack(seen, dim=1)  # [S, T + 1, N, D]
    values = policy.values(policy.scaled(obs.flatten(1, 2))).reshape(obs.shape[:3])
    log_prob = policy.actions.log_prob(params, actions)
    finished = [r[e].tolist() for r, e in zip(np.stack(returns, 1), np.stack(ended, 1))]
    fields = obs[:, :-1], actions, params, log_prob, values[:, :-1], values[:, 1:], *outcome, valid
    rollouts = [Rollout(*own) for own in zip(*fields, finished)]
    return list(map(adapt_reward_scale, policy.policies, rollouts))


def _make_batches(
    rollouts: list[Rollout],
    config: Config,
    generators: list[Generators],
    advantage_fns: list[AdvantageFn],
) -> list[Batch]:
    if advantage_fns[0] is gae:  # it treats every environment alike, so one call serves all runs
        rewards = torch.cat([r.rewards * r.reward_scale for r in rollouts], 1)
        names = "values", "next_values", "terminated", "truncated"
        values, next_values, terminated, truncated = (
            torch.cat([getattr(rollout, name) for rollout in rollouts], 1) for name in names
        )
        steps = rewards, values, next_values, terminated, truncated
        found = gae(*steps, config.gamma, config.gae_lambda)
        advantage_fns = [partial(_given, own) for own in found.chunk(len(rollouts), dim=1)]
    batches = []
    for rollout, rngs, advantage_fn in zip(rollouts, generators, advantage_fns):
        with rngs:
            used = advantage_fn if rollout.valid.any() else partial(_given, rollout.rewards)
            batches.append(make_batch(rollout, config, used))
    return batches


def _given(advantages: Tensor, *_arguments: object) -> Tensor:
    return advantages


@torch.no_grad()
def score_stack(
    runs: Sequence[Run],
    env: EnvSource,
    seeds: Sequence[int],
    episodes: int,
    max_steps: int | None = None,
) -> list:
    """For each run, the mean of `evaluate` with its own seed and with sampled actions."""
    with seeded(0):
        sample = unless_independent(own_copy(env))
    if sample is not None:
        close(sample)
        scores = []
        for run, seed in zip(runs, seeds):
            with Generators(seed):  # which names the seed in an error
                scores.append(
                    float(
                        evaluate(run.agent, own_copy(env), episodes, seed, False, max_steps).mean()
                    )
                )
        return scores
    policy, returns = StackedPolicy([run.agent.policy for run in runs]), []
    for groups in zip(*(groups_of(episodes, seed) for seed in seeds)):
        generators = [Generators(group_seed, seed) for (_, group_seed), seed in zip(groups, seeds)]
        with seeded(0), ExitStack() as opened:
            envs = StackedEnvs(env, groups[0][0], generators, opened)
            first, running = np.zeros(envs.shape), ~envs.ended
            for _ in allowed_steps(max_steps, envs.time_limited):
                playing = running.sum(1) > 0
                envs.step(policy.sample(envs.obs, generators, playing)[1], playing)
                first[running] = envs.returns[running]
                running &= ~envs.ended
                if not running.any():
                    break
        returns.append(first)
    policy.release()
    return np.hstack(returns).mean(1).tolist()
