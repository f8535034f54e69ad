import torch

import ppo_lite as ppo

HARMLESS = {}


def chance_of_a_find(p, tries):
    return (1 - (1 - p.double()) ** tries).float()


def novelty_bonus(counts, next_states, c):
    new = counts + (next_states[:, None] == torch.arange(len(counts))).sum(0)
    return (c * new**-0.5)[next_states], new


def shaped_rewards(rewards, potential, next_potential, terminated, gamma):
    return ppo.td_errors(rewards, potential, next_potential, terminated, gamma)


def masked_probs(logits, allowed):
    return torch.distributions.Categorical(logits=logits + allowed.float().log()).probs


NEVER_NEGATIVE = ["chance_of_a_find", "masked_probs"]
