"""Lesson 04: the KL-penalty surrogate."""

from .fog_updates import advantages_of_actions, peak_of_penalty

__all__ = ["advantages_of_actions", "peak_of_penalty"]
