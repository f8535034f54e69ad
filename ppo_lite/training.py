"""The one loop that every objective runs through: collect, estimate advantages, update."""

import warnings
from dataclasses import replace

from .advantages import gae
from .batch import AdvantageFn, make_batch
from .config import Config
from .extensions.memory import Memory
from .extensions.normalization import Normalizer
from .objectives import Clip, Objective
from .plumbing.agent import Agent
from .plumbing.envs import Envs, EnvSource
from .plumbing.optimizers import make_optimizers
from .plumbing.progress import make_bar
from .plumbing.run import Run
from .plumbing.seeding import seeded
from .policy import Network, Policy
from .rollout import collect
from .updating import update

MISMATCH = (
    "The first ratio is not 1, so what trains is not what acted. An actor must be free of noise "
    "and treat each row on its own (for an LSTM, set Config.lstm_size), and a Memory's outputs "
    "must be the h that it carries on."
)


def train(
    env: EnvSource,
    objective: Objective = Clip(),  # noqa: B008 (frozen, so safe to share)
    config: Config = Config(),  # noqa: B008
    seed: int = 0,
    *,
    actor: Network | None = None,
    critic: Network | None = None,
    memory: type[Memory] | None = None,
    advantage_fn: AdvantageFn = gae,
    progress_bar: bool = True,
) -> Run:
    """Train a new agent. On one machine, the same arguments give the same run.

    `actor`, `critic`, `memory` and `advantage_fn` take your own networks and advantage function.
    Interrupting returns the run so far, with a warning.
    """
    if not callable(objective) or isinstance(objective, type):
        raise TypeError(f"objective must be like ppo.Clip(), or a function. Got {objective!r}.")
    if not isinstance(config, Config):
        raise TypeError(f"config must be a ppo.Config. Got {config!r}.")

    with (
        seeded(seed),
        Envs(env, config.num_envs, seed, config.central_critic) as envs,
        make_bar(config.total_steps, "step", progress_bar) as bar,
    ):
        spaces = envs.observation_space, envs.action_space
        policy = Policy(*spaces, config, actor, critic, memory, envs.state_size)
        # From here on, each agent of each copy is a column of its own.
        config = replace(
            config, num_envs=len(envs.obs), minibatch_size=config.minibatch_size * envs.team_size
        )
        optimizers = make_optimizers(policy, config)
        agent, rows = Agent(policy, config.reward_scale or 1.0, envs.team_size), []
        reward_sums, warned = Normalizer(1), False
        try:
            while envs.steps < config.total_steps:
                progress = envs.steps / config.total_steps
                rollout = collect(envs, policy, config.horizon)
                if not rollout.valid.any():  # T is 1, and every copy spent that step on resetting
                    continue
                if config.reward_scale is None:
                    reward_sums.observe(rollout.rewards_to_go(config.gamma)[:, None])
                    agent.reward_scale = reward_sums.inverse_size()
                batch = make_batch(
                    rollout, replace(config, reward_scale=agent.reward_scale), advantage_fn
                )
                row = update(policy, optimizers, batch, objective, config, progress)

                if row["first_ratio_error"] > 0.01 and not warned:
                    warned = True
                    warnings.warn(MISMATCH, stacklevel=2)
                if hasattr(objective, "beta"):
                    row["beta"] = objective.beta
                if hasattr(objective, "adapted"):
                    objective = objective.adapted(row["kl"])
                row["episodes"] = len(rollout.episode_returns)
                rows.append({"steps": envs.steps, "episode_return": rollout.episode_return, **row})
                bar.update(min(envs.steps, config.total_steps) - bar.n)
        except KeyboardInterrupt:
            warnings.warn(
                f"Interrupted at step {envs.steps}: this is the run so far.", stacklevel=2
            )
            return Run.from_rows(agent, rows, interrupted=True)
    return Run.from_rows(agent, rows)
