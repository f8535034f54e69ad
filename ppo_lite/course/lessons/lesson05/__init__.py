"""Lesson 05: the clipped surrogate."""
