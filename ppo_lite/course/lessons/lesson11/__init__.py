"""Lesson 11: memory."""
