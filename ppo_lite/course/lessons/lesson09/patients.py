"""Broken PPOs. Each of A to F rewrites two parts of `Program`, and one of the two is wrong."""

import torch
from torch import Tensor, nn

import ppo_lite as ppo

from .program import Program


class PatientZero(Program):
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
        return ppo.gae(rewards, values, next_values, terminated, truncated, lam, gamma)


class PatientA(Program):
    def actor_loss(self, mb: ppo.Minibatch) -> Tensor:
        losses = torch.max(-mb.advantages * mb.ratio, -mb.advantages * mb.ratio.clamp(0.8, 1.2))
        return (losses - self.config.entropy_coef * mb.entropy).mean()

    def critic_loss(self, mb: ppo.Minibatch) -> Tensor:
        predictions = mb.values.unsqueeze(-1)
        return 0.5 * (predictions - mb.returns).square().mean()


class PatientB(Program):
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
        result, later = torch.zeros_like(rewards), torch.zeros_like(rewards[0])
        for t in reversed(range(len(rewards))):
            goes_on = ~(terminated[t] | truncated[t])
            delta = rewards[t] + gamma * goes_on * next_values[t] - values[t]
            result[t] = later = delta + gamma * lam * goes_on * later
        return result

    def critic_loss(self, mb: ppo.Minibatch) -> Tensor:
        return nn.functional.mse_loss(mb.values[:, None], mb.returns[:, None]) / 2


class PatientC(Program):
    def make_policy(self) -> ppo.Policy:
        def actor(inputs: int, outputs: int) -> nn.Module:
            layers = ppo.mlp([inputs, *self.config.hidden_sizes, outputs], output_gain=0.01)
            return layers.insert(2, nn.Dropout(0.1))

        spaces = self.envs.observation_space, self.envs.action_space
        return ppo.Policy(*spaces, self.config, actor).train()

    def look(self, rows: ppo.Batch) -> ppo.Minibatch:
        mb = ppo.Minibatch(self.policy, rows)
        mb.old_log_prob = self.policy.distribution(rows.old_params).log_prob(rows.actions)
        return mb


class PatientD(Program):
    def iterate(self) -> dict[str, float]:
        batch = self.gather()
        self.observe(batch)
        return self.update(batch)

    def actor_loss(self, mb: ppo.Minibatch) -> Tensor:
        limit = mb.advantages + 0.2 * mb.advantages.abs()
        gains = torch.minimum(mb.ratio * mb.advantages, limit)
        return -gains.mean() - self.config.entropy_coef * mb.entropy.mean()


class PatientE(Program):
    def look(self, rows: ppo.Batch) -> ppo.Minibatch:
        mb = ppo.Minibatch(self.policy, rows)
        with torch.no_grad():
            mb.old_params = self.policy(rows.obs)
            mb.old_log_prob = self.policy.distribution(mb.old_params).log_prob(rows.actions)
        return mb

    def critic_loss(self, mb: ppo.Minibatch) -> Tensor:
        errors = mb.returns - mb.values
        return errors @ errors / (2 * len(errors))


class PatientF(Program):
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
        rewards = rewards + gamma * next_values * (truncated & ~terminated)
        done = terminated | truncated
        return ppo.gae(rewards, values, next_values, done, done, gamma, lam)

    def actor_loss(self, mb: ppo.Minibatch) -> Tensor:
        loss = -ppo.clipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, 0.2)
        return loss + self.config.entropy_coef * mb.entropy.mean()
