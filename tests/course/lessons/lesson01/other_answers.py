import numpy as np
import torch
from torch.distributions import Categorical
from torch.nn import functional

HARMLESS = {
    "action_log_prob": {  # the first only changes whose length is taken
        "actions -> logits",
        "torch.arange(len(actions)) -> torch.arange(len(actions)).detach()",
    },
    "reward_to_go": {"rewards -> done"},  # likewise
}


def action_log_prob(logits, actions):
    return -functional.cross_entropy(logits, actions, reduction="none")


def softmax_score(logits, actions):
    z = logits.clone().requires_grad_()
    Categorical(logits=z).log_prob(actions).sum().backward()
    return z.grad


def reward_to_go(rewards, done, gamma):
    result = np.zeros(rewards.shape)
    for t, n in np.ndindex(*result.shape):
        for k in range(t, len(result)):
            result[t, n] += gamma ** (k - t) * rewards[k, n].item()
            if done[k, n]:
                break
    return torch.from_numpy(result)


def reinforce_loss(log_prob, weights):
    return torch.dot(-log_prob, weights.detach()) / len(weights)
