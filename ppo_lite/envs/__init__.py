"""Gymnasium and PettingZoo environments behind one interface, `Envs`. Nothing here knows of PPO."""

from .making import EnvSource
from .vector import Envs, Step

__all__ = ["EnvSource", "Envs", "Step"]
