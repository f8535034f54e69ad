"""Lesson 14: learning the reward."""
