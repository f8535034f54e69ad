"""Lesson 02: baselines, critics and GAE."""

from .herd import Herd

__all__ = ["Herd"]
