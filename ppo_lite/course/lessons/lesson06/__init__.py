"""Lesson 06:"""

from .herd import HerdInFog

__all__ = ["HerdInFog"]
