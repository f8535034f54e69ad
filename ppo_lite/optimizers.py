"""The actor and the critic each have an optimiser of their own, from `torch.optim`."""

import math
from typing import NamedTuple

import torch
from torch import nn

from .config import Config
from .policy import Policy


class OptimizerSettings(NamedTuple):
    kind: str
    learning_rate: float
    max_grad_norm: float


def optimizer_settings(config: Config) -> dict[str, OptimizerSettings]:
    """For the "actor" and the "critic". A critic_ setting that is None follows the actor's."""
    c = config
    actor = OptimizerSettings(c.optimizer, c.learning_rate, c.max_grad_norm or math.inf)
    critic = OptimizerSettings(
        c.critic_optimizer or actor.kind,
        actor.learning_rate if c.critic_learning_rate is None else c.critic_learning_rate,
        c.critic_max_grad_norm or actor.max_grad_norm,
    )
    return {"actor": actor, "critic": critic}


def make_optimizers(policy: Policy, config: Config) -> dict[str, torch.optim.Optimizer]:
    """An optimiser each for the "actor" and the "critic" of `policy`, as `config` describes.

    Weights that both share belong to the actor's, and follow the sum of both gradients.
    """
    if not (isinstance(policy.actor, nn.Module) and isinstance(policy.critic, nn.Module)):
        raise TypeError("To be trained, what actor= and critic= build must be torch.nn.Modules.")
    weights = {"actor": policy.parameters_of("actor")}
    taken = set(map(id, weights["actor"]))
    weights["critic"] = [w for w in policy.parameters_of("critic") if id(w) not in taken]
    optimizers: dict[str, torch.optim.Optimizer] = {}
    for part, (kind, rate, _) in optimizer_settings(config).items():
        group, eps = [{"params": weights[part]}], config.optimizer_epsilon  # a group may be empty
        if kind == "adam":
            # Fused Adam is three times as fast here. But it walks straight through a weight's
            # memory, so it is silently wrong for one with gaps, such as a slice.
            dense = all(not nn.parameter.is_lazy(w) and w.is_contiguous() for w in weights[part])
            optimizers[part] = torch.optim.Adam(group, rate, eps=eps, fused=dense)
        elif kind == "rmsprop":
            optimizers[part] = torch.optim.RMSprop(group, rate, eps=eps)
        else:
            optimizers[part] = torch.optim.SGD(group, rate)
    return optimizers


def weights_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]
