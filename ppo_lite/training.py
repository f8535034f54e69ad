"""The one loop that every objective runs through: collect, estimate advantages, update."""

from dataclasses import replace

from .advantages import AdvantageFn, gae
from .agent import Agent
from .batch import make_batch
from .bookkeeping.arguments import check_arguments
from .bookkeeping.history import Callback, History
from .bookkeeping.resuming import policy_to_resume, settings_to_resume
from .bookkeeping.run import Run
from .bookkeeping.supervision import supervised
from .config import Config
from .envs import Envs, EnvSource
from .objectives import Clip, Objective
from .optimizers import make_optimizers
from .own_networks import Network
from .rollout import collect
from .updating import update
from .utils.seeding import seeded
from .variants import Memory, policy_class


def train(
    env: EnvSource, objective: Objective = Clip(), config: Config = Config(), seed: int = 0,
    *,
    actor: Network | None = None,
    critic: Network | None = None,
    memory: type[Memory] | None = None,
    advantage_fn: AdvantageFn = gae,
    progress_bar: bool = True,
    callback: Callback | None = None,
    start: Agent | None = None,
) -> Run:  # fmt: skip
    """Train a new agent, and return it with its history. An interrupt returns the run so far.

    env: a Gymnasium id such as "CartPole-v1", or a function that makes one new environment.
    objective: what the actor maximises, such as `Clip(0.2)` or a function of your own.
    config: all other settings.
    seed: on one machine, the same seed and arguments give the same run.
    actor, critic, memory: networks of your own; see `Policy` and `Memory`.
    advantage_fn: a function of your own in place of `gae`.
    progress_bar: whether to show how the run is going. In a notebook, its curve grows live.
    callback: called as `callback(agent, row)` after each iteration. A true result ends the run.
    start: an agent to go on from, in place of a new one. It is copied.
    """
    check_arguments(objective, config, advantage_fn, callback)
    if start is not None:
        config = settings_to_resume(start, config, (actor, critic, memory))

    with seeded(seed), Envs(env, config.num_envs, seed, config.central_critic) as envs:
        if start is None:
            make_policy = policy_class(config, memory, envs.state_size)  # in plain PPO, `Policy`
            policy = make_policy(envs.observation_space, envs.action_space, config, actor, critic)
        else:
            policy = policy_to_resume(start, config, envs)
        optimizers = make_optimizers(policy, config)
        if envs.team_size > 1:  # each step of a team brings a sample for every agent
            n, m = envs.team_size * config.num_envs, envs.team_size * config.minibatch_size
            config = replace(config, num_envs=n, minibatch_size=m)

        history = History(policy, envs.team_size, callback)
        with supervised(history, config.total_steps, progress_bar):
            while envs.steps < config.total_steps and not history.stopped:
                progress = envs.steps / config.total_steps
                rollout = collect(envs, policy, config.horizon)
                if not rollout.valid.any():  # T is 1, and every environment spent it on resetting
                    continue
                batch = make_batch(rollout, config, advantage_fn)
                diagnostics = update(policy, optimizers, batch, objective, config, progress)

                history.record(envs.steps, rollout, objective, diagnostics)
                if hasattr(objective, "adapted"):  # the adaptive KL penalty chooses its next beta
                    objective = objective.adapted(diagnostics["kl"])
    return history.run()
