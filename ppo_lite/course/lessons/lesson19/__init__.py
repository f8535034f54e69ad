"""Lesson 19: your project."""
