"""Lesson 15: verifiable rewards, and the clip's successors."""

from .adders import TOKENS, Adders

__all__ = ["Adders", "TOKENS"]
