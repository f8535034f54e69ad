"""Refuse a wrong argument of `train` before anything runs."""

from ..advantages import gae
from ..config import Config
from ..utils.validation import require_function

GAE_PARAMETERS = "rewards", "values", "next_values", "terminated", "truncated", "gamma", "lam"


def check_arguments(
    objective: object, config: object, advantage_fn: object = gae, callback: object = None
) -> None:
    if not callable(objective) or isinstance(objective, type):
        raise TypeError(f"objective must be like ppo.Clip(), or a function. Got {objective!r}.")
    try:
        require_function("objective", objective, "minibatch")
    except TypeError as error:
        example = (
            "lambda mb: ppo.clipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, 0.2)"
        )
        raise TypeError(f"{error} A formula needs wrapping, as in {example}.") from None
    if not isinstance(config, Config):
        raise TypeError(f"config must be a ppo.Config. Got {config!r}.")
    require_function("advantage_fn", advantage_fn, *GAE_PARAMETERS)
    if callback is not None:
        require_function("callback", callback, "agent", "row")
