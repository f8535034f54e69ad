"""PPO in parts that can be replaced one at a time."""

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

import ppo_lite as ppo

from ....envs import EnvSource
from ....monitor import diagnostics
from ....optimizers import optimizer_settings
from ....updating import minibatches


class Program:
    """`Program.train(env, config)` returns a run. A subclass changes some of the parts."""

    def __init__(self, envs: ppo.Envs, config: ppo.Config) -> None:
        self.envs, self.config = envs, config
        self.policy = self.make_policy()
        self.optimizers = ppo.make_optimizers(self.policy, config)

    def make_policy(self) -> ppo.Policy:
        return ppo.Policy(self.envs.observation_space, self.envs.action_space, self.config)

    def gather(self) -> ppo.Batch:
        rollout = ppo.collect(self.envs, self.policy, self.config.horizon)
        self.episode_return = rollout.episode_return
        return ppo.make_batch(rollout, self.config, self.advantages)

    def advantages(
        self,
        rewards: Tensor,
        values: Tensor,
        next_values: Tensor,
        terminated: Tensor,
        truncated: Tensor,
        gamma: float,
        lam: float,
    ) -> Tensor:
        return ppo.gae(rewards, values, next_values, terminated, truncated, gamma, lam)

    def look(self, rows: ppo.Batch) -> ppo.Minibatch:
        return ppo.Minibatch(self.policy, rows)

    def actor_loss(self, mb: ppo.Minibatch) -> Tensor:
        surrogate = ppo.clipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, 0.2)
        return -(surrogate + self.config.entropy_coef * mb.entropy.mean())

    def critic_loss(self, mb: ppo.Minibatch) -> Tensor:
        return 0.5 * ((mb.values - mb.returns) ** 2).mean()

    def observe(self, batch: ppo.Batch) -> None:
        if self.policy.normalizer is not None:
            self.policy.normalizer.observe(batch.obs)

    def iterate(self) -> dict[str, float]:
        batch = self.gather()
        log = self.update(batch)
        self.observe(batch)
        return log

    def update(self, batch: ppo.Batch) -> dict[str, float]:
        log = {"first_ratio_error": (self.look(batch).ratio - 1).abs().max().item()}
        for rows in minibatches(batch, self.config):
            mb = self.look(rows)
            self.policy.zero_grad()
            (self.actor_loss(mb) + self.critic_loss(mb)).backward()
            log |= {f"{part}_grad_norm": self.step(part) for part in ("actor", "critic")}
        with torch.no_grad():
            return log | diagnostics(self.look(batch), epsilon=0.2)

    def step(self, part: str) -> float:
        limit = optimizer_settings(self.config)[part].max_grad_norm
        length = clip_grad_norm_(self.policy.parameters_of(part), limit)
        self.optimizers[part].step()
        return length.item()

    @classmethod
    def train(cls, env: EnvSource, config: ppo.Config, seed: int = 0) -> ppo.Run:
        with ppo.seeded(seed), ppo.Envs(env, config.num_envs, seed) as envs:
            program, history = cls(envs, config), []
            while envs.steps < config.total_steps:
                log = program.iterate()
                history.append(
                    {"steps": envs.steps, "episode_return": program.episode_return, **log}
                )
        return ppo.Run.from_rows(ppo.Agent(program.policy), history)
