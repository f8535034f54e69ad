import torch
from torch.nn import functional

import ppo_lite as ppo

from ..lesson02.other_answers import harmless_guards

LARGEST = "rewards.abs().amax(dim=1, keepdim=True)"
GUARDS = harmless_guards("rewards", LARGEST) | {
    f"1e-06 * {LARGEST} -> {other}" for other in ("1e-06", f"1e-06 / {LARGEST}")
}
HARMLESS = {"group_advantages": GUARDS}


def response_log_probs(logits, tokens, start):
    losses = functional.cross_entropy(logits[:, :-1].mT, tokens[:, 1:], reduction="none")
    return -losses[:, start - 1 :]


def response_mask(responses, end):
    mask = torch.ones(responses.shape, dtype=torch.bool)
    for row, response in zip(mask, responses.tolist()):
        if end in response:
            row[response.index(end) + 1 :] = 0
    return mask


def token_rewards(rewards, log_ratio, mask, beta):
    result = torch.where(mask, -beta * log_ratio, 0)
    result[range(len(mask)), mask.sum(1) - 1] += rewards
    return result


def penalised_optimum(ref_log_prob, rewards, beta):
    weights = ref_log_prob.double().exp() * ((rewards.double() - rewards.max()) / beta).exp()
    return weights / weights.sum()


def group_advantages(rewards):
    return torch.stack([ppo.normalize_advantages(group) for group in rewards])


NEVER_NEGATIVE = ["penalised_optimum"]
