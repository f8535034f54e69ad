"""Lesson 07: when to update."""

from .wind import POINTS, Wind, nearest_point, scent

__all__ = ["POINTS", "Wind", "nearest_point", "scent"]
