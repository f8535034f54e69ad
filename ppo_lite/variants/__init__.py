"""Subclasses of `Policy` that plain PPO does without: with a memory, or with a central critic."""

from collections.abc import Callable
from functools import partial

from ..config import Config
from ..policy import Policy
from .central_critic import CentralCriticPolicy, RecurrentCentralCriticPolicy
from .memory import Memory
from .recurrent import RecurrentPolicy


def policy_class(
    config: Config, memory: type[Memory] | None, state_size: int
) -> Callable[..., Policy]:
    """`Policy`, or the subclass that these call for, with its further arguments filled in."""
    recurrent = bool(config.lstm_size or memory)
    if recurrent and state_size:
        return partial(RecurrentCentralCriticPolicy, memory=memory, state_size=state_size)
    if recurrent:
        return partial(RecurrentPolicy, memory=memory)
    return partial(CentralCriticPolicy, state_size=state_size) if state_size else Policy
