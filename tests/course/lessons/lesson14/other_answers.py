import torch
from torch.nn import functional


def preference_loss(chosen_rewards, rejected_rewards):
    logits = torch.stack([chosen_rewards, rejected_rewards], dim=1)
    return functional.cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long))


def best_of_n(probs, rewards, n):
    order, result = rewards.argsort(), torch.empty_like(probs)
    result[order] = (probs[order].cumsum(0) ** n).diff(prepend=torch.zeros(1))
    return result


def dpo_loss(chosen, rejected, ref_chosen, ref_rejected, beta):
    return functional.softplus(beta * ((rejected - chosen) - (ref_rejected - ref_chosen))).mean()


NEVER_NEGATIVE = ["preference_loss", "best_of_n", "dpo_loss"]
