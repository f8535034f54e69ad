"""Lesson 08: continuous actions, and the details that matter."""
