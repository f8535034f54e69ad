"""Lesson 17: a real language model."""

from .pretrained import load_models

__all__ = ["load_models"]
