"""Lesson 09: the bug clinic."""
