import numpy as np
import torch
from torch.distributions import Categorical


def clipped_surrogate(log_prob, old_log_prob, advantages, epsilon):
    limit = torch.where(advantages > 0, 1 + epsilon, 1 - epsilon) * advantages
    return -torch.max(-(log_prob - old_log_prob).exp() * advantages, -limit).mean()


def clip_fraction(ratio, epsilon):
    return sum(not 1 - epsilon <= r <= 1 + epsilon for r in ratio.tolist()) / len(ratio)


def with_entropy_bonus(surrogate, logits, coef):
    return (surrogate + coef * Categorical(logits=logits).entropy()).mean()


def linear_schedule(start, end, progress):
    return np.interp(progress, [0, 1], [start, end])


NEVER_NEGATIVE = ["clip_fraction"]
