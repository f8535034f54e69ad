"""Lesson 17:"""

from .pretrained import load_models

__all__ = ["load_models"]
