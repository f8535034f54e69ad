import numpy as np
import torch

HARMLESS = {"team_gae": {"values -> next_values"}}  # where only the shape is taken


def fires_covered(rooms, fires):
    return np.isin(fires, rooms).sum()


def team_surrogate(log_prob, old_log_prob, advantages, present, epsilon):
    limit = advantages + epsilon * advantages.abs()
    gains = torch.min(log_prob.exp() / old_log_prob.exp() * advantages, limit)
    return (gains * present).sum() / present.sum()


def team_gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    alive, goes_on = 1 - terminated.float(), 1 - (terminated | truncated).float()
    rows = [0]
    for t in range(len(rewards) - 1, -1, -1):
        delta = rewards[t] + gamma * alive[t] * next_values[t].T - values[t].T
        rows.append(delta + gamma * lam * goes_on[t] * rows[-1])
    return torch.stack(rows[:0:-1]).mT


def critic_inputs(obs, state):
    return torch.stack([torch.cat([own, s]) for team, s in zip(obs, state) for own in team])
