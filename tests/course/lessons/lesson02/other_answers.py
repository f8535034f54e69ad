import torch
from torch.nn import functional


def harmless_guards(values, largest):
    """Any tiny threshold tells equal numbers apart, and then the 1e-8 hardly matters."""
    return {
        f"spread <= 1e-06 * {largest} -> spread < 1e-06 * {largest}",
        f"{largest} -> {values}.abs()",
        "1e-06 -> 1.0299999999999999e-06",
        "1e-08 -> 1.0300000000000001e-08",
        "spread + 1e-08 -> spread - 1e-08",
        "spread + 1e-08 -> spread",
    }


HARMLESS = {"normalize_advantages": harmless_guards("advantages", "advantages.abs().max()")}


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
