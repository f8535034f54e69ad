"""Lesson 12: many agents."""
