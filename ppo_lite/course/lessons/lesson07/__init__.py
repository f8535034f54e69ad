"""Lesson 07:"""

from .wind import POINTS, Wind, nearest_point, scent

__all__ = ["POINTS", "Wind", "nearest_point", "scent"]
