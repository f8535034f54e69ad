import torch
from torch.nn.functional import cross_entropy

import ppo_lite as ppo

HARMLESS = {}


def left_pad(prompts, pad):
    tokens = torch.full((len(prompts), max(map(len, prompts))), -1)
    for row, prompt in zip(tokens, prompts):
        row[-len(prompt) :] = torch.tensor(prompt)
    return tokens.where(tokens >= 0, pad), tokens >= 0


def token_positions(mask):
    return (torch.arange(mask.shape[1]) - mask.long().argmax(1, keepdim=True)).where(mask, 0)


def penalised_advantages(rewards, log_ratio, mask, beta):
    fines = beta * log_ratio.masked_fill(~mask, 0).sum(-1)
    return rewards - rewards.mean(-1)[:, None] - (fines - fines.mean(-1)[:, None])


def response_loss(logits, responses, old_log_prob, advantages, mask, epsilon):
    log_prob = -cross_entropy(logits[:, :-1][mask], responses[mask], reduction="none")
    per_token = advantages.repeat_interleave(mask.sum(1))
    return -ppo.clipped_surrogate(log_prob, old_log_prob[mask], per_token, epsilon)


NEVER_NEGATIVE = ["token_positions"]
