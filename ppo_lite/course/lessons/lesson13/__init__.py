"""Lesson 13: PPO for language models."""
