"""Lesson 02:"""

from .herd import Herd

__all__ = ["Herd"]
