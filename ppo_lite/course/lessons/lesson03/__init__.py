"""Lesson 03: reusing a batch."""
