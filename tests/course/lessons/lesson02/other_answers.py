import torch
from torch.nn import functional

HARMLESS = {
    "normalize_advantages": {
        "1e-08 -> 1.0300000000000001e-08",
        "advantages.std(correction=0) + 1e-08 -> advantages.std(correction=0) - 1e-08",
    },
}


def advantages_from_q(q, probs):
    return torch.stack([row - row @ p for row, p in zip(q, probs)])


def td_errors(rewards, values, next_values, terminated, gamma):
    return torch.where(terminated, rewards, rewards + gamma * next_values) - values


def gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    returns, later = [], next_values[-1]
    for t in range(len(rewards) - 1, -1, -1):
        ahead = torch.where(truncated[t], next_values[t], torch.lerp(next_values[t], later, lam))
        later = rewards[t] + gamma * (1 - terminated[t].float()) * ahead
        returns.insert(0, later)
    return torch.stack(returns) - values


def critic_loss(predictions, old_values, advantages):
    with torch.no_grad():
        targets = (old_values + advantages).unsqueeze(1)
    return functional.mse_loss(predictions, targets) / 2


def normalize_advantages(advantages):
    x = advantages.numpy()
    return torch.tensor((x - x.mean()) / max(x.std(), 1e-6))


NEVER_NEGATIVE = ["critic_loss"]
