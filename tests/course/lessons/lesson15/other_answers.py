import torch

import ppo_lite as ppo

from ..lesson13.other_answers import GUARDS, LARGEST

DEVIATION = "rewards.std(dim=1, correction=0, keepdim=True)"
RATIO = "torch.exp(log_prob - old_log_prob)"


def detached(*constants):
    return {f"{constant} -> {constant}.detach()" for constant in constants}


HARMLESS = {
    # A constant may be detached.
    "grpo_objective": {
        *GUARDS,
        *detached(LARGEST, "rewards.abs()", "torch.where(equal, 0.0, centred / (spread + 1e-08))"),
        *detached(DEVIATION, "rewards.mean(dim=1, keepdim=True)", "mask.sum(dim=-1)"),
    },
    "cispo_surrogate": detached(RATIO, f"{RATIO}.clamp(max=cap)"),
    "gspo_surrogate": detached("mask.sum(dim=1)"),
}


def grpo_objective(log_prob, old_log_prob, ref_log_prob, rewards, mask, epsilon, beta):
    total = 0
    for p, group in enumerate(rewards):
        for i, advantage in enumerate(ppo.normalize_advantages(group)):
            new, old, ref = (x[p, i][mask[p, i]] for x in (log_prob, old_log_prob, ref_log_prob))
            total += ppo.clipped_surrogate(new, old, advantage.expand_as(new), epsilon)
            total -= beta * (torch.expm1(ref - new) + new - ref).mean()
    return total / rewards.numel()


def leave_one_out(rewards):
    n = rewards.shape[1]
    return n / (n - 1) * (rewards - rewards.mean(1, keepdim=True))


def dual_clip_surrogate(log_prob, old_log_prob, advantages, low, high, dual):
    ratio = (log_prob - old_log_prob).exp()
    clipped = ratio.clamp(1 - low, 1 + high)
    return torch.min(ratio.clamp(max=dual) * advantages, clipped * advantages).mean()


def cispo_surrogate(log_prob, old_log_prob, advantages, cap):
    with torch.no_grad():
        weights = torch.minimum(log_prob.exp() / old_log_prob.exp(), torch.tensor(cap))
    return log_prob @ (weights * advantages) / len(weights)


def gspo_surrogate(log_prob, old_log_prob, advantages, mask, epsilon):
    ratios = (log_prob - old_log_prob).exp().masked_fill(~mask, 1)
    s = ratios.prod(1) ** (1 / mask.sum(1))
    return torch.min(s * advantages, s.clamp(1 - epsilon, 1 + epsilon) * advantages).mean()
