"""Refuse a bad setting at the moment when a `Config` or an objective is made."""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from ..utils.validation import require_between, require_integer, require_one_of, require_positive

OPTIMIZERS = ("adam", "rmsprop", "sgd")


class Checked:
    """A dataclass whose values are checked by its entry in `CHECKS`."""

    def __post_init__(self) -> None:
        ours = next(cls for cls in type(self).__mro__ if Checked in cls.__bases__)
        CHECKS[ours.__name__](self)


def _check_config(config: Any) -> None:
    for name in ("num_envs", "horizon", "minibatch_size", "epochs", "total_steps"):
        require_integer(name, getattr(config, name))
    require_integer("lstm_size", config.lstm_size, low=0)
    if config.sequence_length is not None:
        require_integer("sequence_length", config.sequence_length)
        if not config.lstm_size:
            raise ValueError("sequence_length is for LSTMs: set lstm_size above 0 as well.")
    for name in ("gamma", "gae_lambda"):
        require_between(name, getattr(config, name), 0, 1)
    for name in ("learning_rate", "entropy_coef"):
        require_between(name, getattr(config, name), 0)
    if config.critic_learning_rate is not None:
        require_between("critic_learning_rate", config.critic_learning_rate, 0)
    for name in ("observation_clip", "optimizer_epsilon"):
        require_positive(name, getattr(config, name))
    for name in ("reward_scale", "value_clip", "max_kl"):
        if getattr(config, name) is not None:
            require_positive(name, getattr(config, name))
    for name in ("max_grad_norm", "critic_max_grad_norm"):
        if getattr(config, name) not in (None, math.inf):
            require_positive(name, getattr(config, name))
    for field in fields(config):
        if field.type is bool:
            require_one_of(field.name, getattr(config, field.name), (True, False))
    require_one_of("init", config.init, ("orthogonal", "normc"))
    require_one_of("optimizer", config.optimizer, OPTIMIZERS)
    require_one_of("critic_optimizer", config.critic_optimizer, (*OPTIMIZERS, None))
    if not isinstance(config.hidden_sizes, tuple | list):
        raise ValueError(
            f"hidden_sizes must be a tuple such as (64, 64), not {config.hidden_sizes!r}."
        )
    for width in config.hidden_sizes:
        require_integer("Each of hidden_sizes", width)
    if config.minibatch_size > config.num_envs * config.horizon:
        raise ValueError(
            f"minibatch_size ({config.minibatch_size}) is larger than a whole rollout, "
            f"num_envs * horizon = {config.num_envs * config.horizon}. "
            "Lower minibatch_size, or raise num_envs or horizon."
        )


def _check_adaptive_kl(objective: Any) -> None:
    require_positive("target", objective.target)
    require_positive("beta", objective.beta)


CHECKS: dict[str, Callable[[Any], None]] = {
    "Config": _check_config,
    "FixedKL": lambda objective: require_between("beta", objective.beta, 0),
    "AdaptiveKL": _check_adaptive_kl,
    "Clip": lambda objective: require_positive("epsilon", objective.epsilon),
}
