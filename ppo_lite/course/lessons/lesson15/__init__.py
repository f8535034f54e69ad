"""Lesson 15:"""

from .adders import TOKENS, Adders

__all__ = ["Adders", "TOKENS"]
