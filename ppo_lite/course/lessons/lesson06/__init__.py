"""Lesson 06: one network or two?"""

from .herd import HerdInFog

__all__ = ["HerdInFog"]
